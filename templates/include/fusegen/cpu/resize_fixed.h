// OpenCV's resamplers that work on 8-bit images in fixed point.
#ifndef FUSEGEN_CPU_RESIZE_FIXED_H_
#define FUSEGEN_CPU_RESIZE_FIXED_H_

#include <cstring>

#include "horizontal_pass.h"

namespace fusegen {
namespace FUSEGEN_PRIVATE {
namespace cpu {

// Nearest, and bilinear at odd whole ratios, where it lands on the centres of pixels.
class NearestRows final : public ComputedRows<uint8_t> {
 public:
  NearestRows(Rows<uint8_t>& source, const ResizeJob& job, const Context& context)
      : ComputedRows(job.columns.size, source.channels, context),
        resampling_(job.resampling),
        picked_(source.picked(job, context)),
        horizontal_(source) {
    if (picked_) return;
    job.prepare(horizontal_, 1, context, [&](int x, int* weights) {
      weights[0] = 1;
      return TapRange{tap(resampling_.x, x), 1};
    });
  }

  void write(int y, Row<uint8_t> to) override {
    const int from = tap(resampling_.y, y);
    if (picked_) return picked_->write(from, to);
    horizontal_(from, tap(resampling_.y, y + 1) - from, to);
  }

  bool write_scaled(const Band<float>& to, const LevelScale* scales) override {
    if (picked_) return false;
    BlendedRow<NoBlend> rows[kBandRows];
    for (int i = 0; i < to.rows.size; ++i)
      rows[i] = {{tap(resampling_.y, to.rows.begin + i), 1}, {}};
    return horizontal_.blend(rows, to, scales);
  }

 private:
  int tap(const Axis& axis, int i) const { return only_tap(resampling_, axis, i); }

  const Resampling resampling_;
  Rows<uint8_t>* const picked_;
  HorizontalPass<NearestSum> horizontal_;
};

class LinearRows final : public TwoPassRows<LinearSum, uint8_t> {
 public:
  LinearRows(Rows<uint8_t>& source, const ResizeJob& job, const Context& context)
      : TwoPassRows(source, job, 2, context) {
    const Resampling& r = job.resampling;
    job.prepare(horizontal_, 2, context, [&](int x, int* weights) {
      return copy_taps(fixed_point(r.linear(r.x, x, true)), weights);
    });
  }

  void write(int y, Row<uint8_t> to) override {
    BlendedRow<LinearBlend> rows[2];
    find_taps({y, 2}, rows);
    blend(rows, to);
  }

  bool write_scaled(const Band<float>& to, const LevelScale* scales) override {
    BlendedRow<LinearBlend> rows[kBandRows + 1];
    find_taps({to.rows.begin, to.rows.size + 1}, rows);
    if (job_.resampling.y.scale >= kMinDirectScale && horizontal_.blend(rows, to, scales))
      return true;
    for (int i = 0; i < to.rows.size; ++i)
      blend(rows + i, ScaledRow{to.top + i * to.pitch, scales});
    return true;
  }

 private:
  // The taps of the next row follow, for the prefetch.
  template <class To>
  void blend(const BlendedRow<LinearBlend>* taps, const To& to) {
    const int lookahead = maximum(taps[1].rows.begin - taps->rows.begin, 2);
    const Row<const int16_t> above = row(taps->rows.begin, lookahead);
    const Row<const int16_t> below = row(taps->rows.end() - 1, lookahead);
    FUSEGEN_CALL(isa_, vertical_blend(above, below, taps->how, to, channels, width));
  }

  FUSEGEN_NOINLINE void find_taps(Span rows, BlendedRow<LinearBlend>* found) const {
    const Resampling r = job_.resampling;
    for (int y = rows.begin; y < rows.end(); ++y) {
      const Taps<int, 2> t = fixed_point(r.linear(r.y, y, false));
      // A row with no weight is never read.
      const int first = r.y.clamp_index(t.first + (t.weight[0] == 0));
      const int second = r.y.clamp_index(t.first + (t.weight[1] != 0));
      *found++ = {{first, second - first + 1},
                  {static_cast<int16_t>(t.weight[0]), static_cast<int16_t>(t.weight[1])}};
    }
  }
};

// Bicubic, with 4 taps, and lanczos, with 8.
template <int N>
class MultiTapRows final : public TwoPassRows<Int32Sum, uint8_t> {
 public:
  MultiTapRows(Rows<uint8_t>& source, const ResizeJob& job, const Context& context)
      : TwoPassRows(source, job, N, context) {
    job.prepare(horizontal_, N, context, [&](int x, int* weights) {
      return copy_taps(fixed_point(FilterTaps<N>::at(job.resampling.x, x)), weights);
    });
  }

  void write(int y, Row<uint8_t> to) override {
    const Taps<int, N> t = fixed_point(FilterTaps<N>::at(job_.resampling.y, y));
    for (int c = 0; c < channels; ++c) {
      const int32_t* rows[N];
      for (int k = 0; k < N; ++k) rows[k] = row(t.first + k).plane(c);
      if constexpr (N == 8) {
        FUSEGEN_CALL(isa_, vertical_lanczos(rows, t.weight, to.plane(c), width));
      } else {
        const int body = job_.columns_in_body(kCubicLanes, c, channels);
        FUSEGEN_CALL(isa_, vertical_cubic(rows, t.weight, to.plane(c), body));
        portable::vertical_scalar(rows, to.plane(c), {body, width - body}, [&](const auto& column) {
          return cubic_blend_rows(column, t.weight, false);
        });
      }
    }
  }
};

template <class Sum>
class BlockRows final : public ComputedRows<uint8_t> {
  using Intermediate = typename Sum::Result;

 public:
  BlockRows(Rows<uint8_t>& source, const ResizeJob& job, const Context& context)
      : ComputedRows(job.columns.size, source.channels, context),
        block_(job.resampling.block()),
        horizontal_(source),
        sum_(context.scratch_row<Intermediate>(width, channels)),
        next_(context.scratch_row<Intermediate>(width, channels)) {
    job.prepare(horizontal_, block_.width, context, [&](int x, int* weights) {
      for (int k = 0; k < block_.width; ++k) weights[k] = 1;
      return TapRange{x * block_.width, block_.width};
    });
  }

  void write(int y, Row<uint8_t> to) override {
    horizontal_(y * block_.height, 2, sum_);
    for (int k = 1; k < block_.height; ++k) {
      horizontal_(y * block_.height + k, 2, next_);
      for (int c = 0; c < channels; ++c) {
        FUSEGEN_CALL(isa_, add_row(next_.plane(c), sum_.plane(c), width));
      }
    }
    for (int c = 0; c < channels; ++c) {
      FUSEGEN_CALL(isa_, block_means(sum_.plane(c), block_, to.plane(c), width));
    }
  }

  bool write_scaled([[maybe_unused]] const Band<float>& to,
                    [[maybe_unused]] const LevelScale* scales) override {
    if constexpr (std::is_same_v<Sum, Int16Sum>) {
      BlendedRow<Block> rows[kBandRows];
      for (int i = 0; i < to.rows.size; ++i) {
        rows[i] = {{(to.rows.begin + i) * block_.height, block_.height}, block_};
      }
      return horizontal_.blend(rows, to, scales);
    }
    return false;
  }

 private:
  const Block block_;
  HorizontalPass<Sum> horizontal_;
  const Row<Intermediate> sum_, next_;
};

}  // namespace cpu
}  // namespace FUSEGEN_PRIVATE
}  // namespace fusegen

#endif
