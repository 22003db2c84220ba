// The resamplers that work on 8-bit images in fixed point.
#ifndef FUSEGEN_CPU_RESIZE_FIXED_H_
#define FUSEGEN_CPU_RESIZE_FIXED_H_

#include <cstring>

#include "../pillow_taps.h"
#include "resize_job.h"

namespace fusegen {
namespace {
namespace cpu {

// Bilinear, and nearest as the case where one tap has all the weight.
class LinearRows final : public TwoPassRows<LinearSum, uint8_t> {
 public:
  LinearRows(Rows<uint8_t>& source, const ResizeJob& job, const Context& context)
      : TwoPassRows(source, job, 2, 2, context) {
    aim([&](int x, int* weights) { return copy_taps(taps(job.resampling.x, x, true), weights); });
  }

  void write(int y, Row<uint8_t> to) override {
    const Taps<int, 2> t = taps(job_.resampling.y, y, false);
    // A row with no weight is never read. At ratios of 3, 5 and so on that is every second one.
    const Row<const int16_t> above = row(t.first + (t.weight[0] == 0));
    const Row<const int16_t> below = row(t.first + (t.weight[1] != 0));
    const auto w0 = static_cast<int16_t>(t.weight[0]), w1 = static_cast<int16_t>(t.weight[1]);
    for (int c = 0; c < channels; ++c) {
      FUSEGEN_CALL(simd_, down_linear(above.plane[c], below.plane[c], w0, w1, to.plane[c], width));
    }
  }

 private:
  Taps<int, 2> taps(const Axis& axis, int i, bool is_column) const {
    if (job_.resampling.method == Method::kNearest) {
      return {nearest_tap(axis, i), {1 << kWeightBits, 0}};
    }
    return fixed_point(job_.resampling.linear(axis, i, is_column));
  }
};

// Bicubic, with 4 taps, and lanczos, with 8.
template <int N>
class WideRows final : public TwoPassRows<WideSum, uint8_t> {
 public:
  WideRows(Rows<uint8_t>& source, const ResizeJob& job, const Context& context)
      : TwoPassRows(source, job, N, N, context) {
    aim([&](int x, int* weights) {
      return copy_taps(fixed_point(WideTaps<N>::at(job.resampling.x, x)), weights);
    });
  }

  void write(int y, Row<uint8_t> to) override {
    const Taps<int, N> t = fixed_point(WideTaps<N>::at(job_.resampling.y, y));
    for (int c = 0; c < channels; ++c) {
      const int32_t* rows[N];
      for (int k = 0; k < N; ++k) rows[k] = row(t.first + k).plane[c];
      if constexpr (N == 8) {
        FUSEGEN_CALL(simd_, down_lanczos(rows, t.weight, to.plane[c], width));
      } else {
        const int body = job_.columns_in_body(kCubicLanes, c, channels);
        FUSEGEN_CALL(simd_, down_cubic(rows, t.weight, to.plane[c], body));
        portable::down_each(rows, to.plane[c], {body, width - body}, [&](const auto& column) {
          return cubic_down(column, t.weight, false);
        });
      }
    }
  }
};

class BlockRows final : public Computed<uint8_t> {
 public:
  BlockRows(Rows<uint8_t>& source, const ResizeJob& job, const Context& context)
      : Computed(job.columns.size, source.channels, context),
        block_(job.resampling.block()),
        across_(source, width, block_.width, context),
        sum_(context.scratch_row<int32_t>(width, channels)),
        next_(context.scratch_row<int32_t>(width, channels)) {
    across_.aim(job.source, [&](int x, int* weights) {
      for (int k = 0; k < block_.width; ++k) weights[k] = 1;
      return TapRange{(job.columns.begin + x) * block_.width, block_.width};
    });
  }

  void write(int y, Row<uint8_t> to) override {
    across_(y * block_.height, sum_);
    for (int k = 1; k < block_.height; ++k) {
      across_(y * block_.height + k, next_);
      for (int c = 0; c < channels; ++c) {
        FUSEGEN_CALL(simd_, add_row(next_.plane[c], sum_.plane[c], width));
      }
    }
    for (int c = 0; c < channels; ++c) {
      FUSEGEN_CALL(simd_, block_means(sum_.plane[c], block_, to.plane[c], width));
    }
  }

 private:
  const Block block_;
  Across<WideSum> across_;
  const Row<int32_t> sum_, next_;
};

// Pillow skips a pass that keeps its size. Its weights would leave the pixels as they are anyway.
template <Filter F>
class PillowRows final : public TwoPassRows<PillowSum, uint8_t> {
 public:
  PillowRows(Rows<uint8_t>& source, const ResizeJob& job, const Context& context)
      : TwoPassRows(source, job, pillow_tap_limit<F>(job.resampling.x),
                    pillow_tap_limit<F>(job.resampling.y), context),
        limit_(pillow_tap_limit<F>(job.resampling.y) + 1),
        taps_(job.resampling.y, 0),
        raw_(context.arena.take<double>(maximum(limit_, pillow_tap_limit<F>(job.resampling.x)))),
        weights_(context.arena.take<int32_t>(limit_)),
        rows_(context.arena.take<const uint8_t*>(3 * static_cast<size_t>(limit_))) {
    PillowTaps<F> columns(job.resampling.x, job.columns.begin);
    aim([&](int, int32_t* weights) { return columns.next(weights, raw_); });
  }

  void write(int y, Row<uint8_t> to) override {
    if (std::exchange(next_row_, y + 1) != y) taps_ = PillowTaps<F>(job_.resampling.y, y);
    const TapRange range = taps_.next(weights_, raw_);
    weights_[range.count] = 0;
    for (int k = 0; k <= range.count; ++k) {
      const Row<const uint8_t> from = row(range.first + minimum(k, range.count - 1));
      for (int c = 0; c < 3; ++c) rows_[c * limit_ + k] = from.plane[c];
    }
    for (int c = 0; c < channels; ++c) {
      FUSEGEN_CALL(simd_,
                   down_pillow(rows_ + c * limit_, weights_, range.count, to.plane[c], width));
    }
  }

 private:
  const int limit_;
  PillowTaps<F> taps_;
  int next_row_ = 0;
  double* const raw_;
  int32_t* const weights_;
  const uint8_t** const rows_;
};

}  // namespace cpu
}  // namespace
}  // namespace fusegen

#endif
