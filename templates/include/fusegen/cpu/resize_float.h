// The resamplers that work in float32: those of float images, and area at uneven ratios.
#ifndef FUSEGEN_CPU_RESIZE_FLOAT_H_
#define FUSEGEN_CPU_RESIZE_FLOAT_H_

#include "horizontal_pass.h"

namespace fusegen {
namespace FUSEGEN_PRIVATE {
namespace cpu {

// A TapTable adds and drops taps of weight zero, which would change where a NaN spreads. So this
// keeps each column's own taps.
template <>
class HorizontalPass<FloatSum, float> {
 public:
  explicit HorizontalPass(Rows<float>& source) : source_(source) {}

  // Only bilinear's second tap can lie outside the span, where OpenCV leaves it out too.
  template <class Key, class TapsOf>
  void prepare(const Key&, Span source, int width, int tap_limit, const Context& context,
               const TapsOf& taps_of) {
    width_ = width;
    limit_ = tap_limit;
    ranges_ = context.arena.take<TapRange>(width);
    weights_ = context.arena.take<float>(static_cast<size_t>(width) * tap_limit);
    for (int x = 0; x < width_; ++x) {
      const TapRange range = taps_of(x, weights_ + x * limit_);
      ranges_[x] = {range.first - source.begin, minimum(range.count, source.end() - range.first)};
    }
  }

  void operator()(int y, int /*lookahead*/, Row<float> to) const {
    const Row<const float> from = source_.read(y);
    if (source_.channels == 1) return sum<1>(from, to);
    source_.channels == 3 ? sum<3>(from, to) : sum<4>(from, to);
  }

 private:
  template <int Channels>
  void sum(Row<const float> from, Row<float> to) const {
    const float* weight = weights_;
    for (int x = 0; x < width_; ++x, weight += limit_) {
      const TapRange range = ranges_[x];
      const Row<const float> taps = from + range.first;
      float sums[Channels];
      for (int c = 0; c < Channels; ++c) sums[c] = product(taps.plane(c)[0], weight[0]);
      for (int k = 1; k < range.count; ++k) {
        for (int c = 0; c < Channels; ++c) sums[c] += product(taps.plane(c)[k], weight[k]);
      }
      for (int c = 0; c < Channels; ++c) to.plane(c)[x] = sums[c];
    }
  }

  Rows<float>& source_;
  int width_ = 0;
  ptrdiff_t limit_ = 0;
  TapRange* ranges_ = nullptr;
  float* weights_ = nullptr;
};

// Nearest, bilinear and area, which all add their taps in order. A float image that was just cast
// from bytes is read as those bytes.
template <class In, class Out>
class WeightedRows final : public TwoPassRows<FloatSum, Out, In> {
 public:
  WeightedRows(Rows<In>& source, const ResizeJob& job, const Context& context)
      : TwoPassRows<FloatSum, Out, In>(source, job, 2, context),
        sum_(context.scratch_row<float>(this->width, this->channels)) {
    job.prepare(this->horizontal_, tap_limit(job.resampling), context, [&](int x, float* weights) {
      const AreaTaps t = taps(job.resampling.x, x, true);
      for (int k = 0; k < t.count; ++k) weights[k] = t.weight(k);
      return TapRange{t.first, t.count};
    });
  }

  void write(int y, Row<Out> to) override {
    if constexpr (std::is_same_v<Out, float>) {
      add_rows(y, to);
    } else {
      add_rows(y, sum_);
      for (int c = 0; c < this->channels; ++c) {
        FUSEGEN_CALL(this->isa_, round_row(sum_.plane(c), to.plane(c), this->width));
      }
    }
  }

 private:
  static int tap_limit(const Resampling& resampling) {
    return resampling.method == Method::kArea ? ceil_int(resampling.x.scale) + 2 : 2;
  }

  AreaTaps taps(const Axis& axis, int i, bool is_column) const {
    const Resampling& resampling = this->job_.resampling;
    if (resampling.method == Method::kArea) return area_taps(axis, i);
    if (resampling.method == Method::kNearest) return {nearest_tap(axis, i), 1, 1, 1, 1};
    const Taps<float, 2> t = resampling.linear(axis, i, is_column);
    return {t.first, 2, t.weight[0], 0, t.weight[1]};
  }

  void add_rows(int y, Row<float> sum) {
    const AreaTaps t = taps(this->job_.resampling.y, y, false);
    int k = 0;
    for (; k + 1 < t.count; k += 2) {
      const Row<const float> upper = this->row(t.first + k), lower = this->row(t.first + k + 1);
      for (int c = 0; c < this->channels; ++c) {
        FUSEGEN_CALL(this->isa_,
                     add_two_weighted(upper.plane(c), t.weight(k), lower.plane(c), t.weight(k + 1),
                                      k == 0, sum.plane(c), this->width));
      }
    }
    if (k == t.count) return;
    const Row<const float> last = this->row(t.first + k);
    for (int c = 0; c < this->channels; ++c) {
      FUSEGEN_CALL(this->isa_,
                   add_weighted(last.plane(c), t.weight(k), k == 0, sum.plane(c), this->width));
    }
  }

  const Row<float> sum_;
};

// Bicubic and lanczos. Merging the weights of clamped taps would change a float sum, so these use
// no TapTable.
template <int N>
class FloatMultiTapRows final : public ComputedRows<float> {
 public:
  FloatMultiTapRows(Rows<float>& source, const ResizeJob& job, const Context& context)
      : ComputedRows(job.columns.size, source.channels, context),
        source_(source),
        job_(job),
        columns_(context.arena.take<Taps<float, N>>(width)),
        cache_(N, width, channels, context) {
    for (int x = 0; x < width; ++x) {
      columns_[x] = FilterTaps<N>::at(job.resampling.x, job.columns.begin + x);
    }
  }

  void write(int y, Row<float> to) override {
    const Taps<float, N> t = FilterTaps<N>::at(job_.resampling.y, y);
    for (int c = 0; c < channels; ++c) {
      const float* rows[N];
      for (int k = 0; k < N; ++k) {
        const int at = job_.resampling.y.clamp_index(t.first + k);
        rows[k] = cache_.get(at, [&](Row<float> row) { horizontal(at, row); }).plane(c);
      }
      const int body = job_.columns_in_body(kFloatLanes, c, channels);
      portable::vertical_scalar(rows, to.plane(c), {0, body}, [&](const auto& column) {
        return float_sum(column, t.weight, true);
      });
      portable::vertical_scalar(rows, to.plane(c), {body, width - body}, [&](const auto& column) {
        return float_sum(column, t.weight, false);
      });
    }
  }

 private:
  void horizontal(int y, Row<float> to) {
    const Row<const float> from = source_.read(y);
    for (int c = 0; c < channels; ++c) {
      for (int x = 0; x < width; ++x) {
        float value[N];
        for (int k = 0; k < N; ++k) {
          value[k] = from.plane(
              c)[job_.resampling.x.clamp_index(columns_[x].first + k) - job_.source.begin];
        }
        to.plane(c)[x] = float_sum(value, columns_[x].weight, false);
      }
    }
  }

  Rows<float>& source_;
  const ResizeJob job_;
  Taps<float, N>* const columns_;
  RowCache<float> cache_;
};

class FloatBlockRows final : public ComputedRows<float> {
 public:
  FloatBlockRows(Rows<float>& source, const ResizeJob& job, const Context& context)
      : ComputedRows(job.columns.size, source.channels, context),
        source_(source),
        job_(job),
        sums_(context.scratch_row<BlockSum<float>>(width, channels)) {}

  void write(int y, Row<float> to) override {
    const Block block = job_.resampling.block();
    for (int k = 0; k < block.height; ++k) {
      const Row<const float> from = source_.read(y * block.height + k);
      for (int c = 0; c < channels; ++c) {
        for (int x = 0; x < width; ++x) {
          const int column = job_.columns.begin + x;
          const bool in_pairs = adds_in_pairs(block, channels, column, job_.resampling.x.to);
          const float* values = from.plane(c) + (column * block.width - job_.source.begin);
          BlockSum<float> sum = k == 0 ? BlockSum<float>{} : sums_.plane(c)[x];
          for (int i = 0; i < block.width; ++i) {
            sum.add(values[i], k * block.width + i, block, in_pairs);
          }
          sums_.plane(c)[x] = sum;
          to.plane(c)[x] = sum.mean(block);
        }
      }
    }
  }

 private:
  Rows<float>& source_;
  const ResizeJob job_;
  const Row<BlockSum<float>> sums_;
};

}  // namespace cpu
}  // namespace FUSEGEN_PRIVATE
}  // namespace fusegen

#endif
