// torch's antialiased resizes.
#ifndef FUSEGEN_CPU_RESIZE_TORCH_H_
#define FUSEGEN_CPU_RESIZE_TORCH_H_

#include "../torch_taps.h"
#include "resize_job.h"

namespace fusegen {
namespace {
namespace cpu {

// As PillowRows, but a weight fits 16 bits, and so takes one multiplication instead of two.
template <Filter F>
class TorchRows final : public ComputedRows<uint8_t> {
 public:
  TorchRows(Rows<uint8_t>& source, const ResizeJob& job, const Context& context)
      : ComputedRows(job.columns.size, source.channels, context),
        how_(job.resampling),
        limit_(maximum(pillow_tap_limit<F>(how_.x), pillow_tap_limit<F>(how_.y)) + 1),
        raw_(context.arena.take<double>(limit_)),
        weights_(context.arena.take<int32_t>(limit_)),
        pairs_(context.arena.take<RowPair>(limit_ / 2)),
        horizontal_(source, width, pillow_tap_limit<F>(how_.x), context),
        sums_(context.scratch_row<int32_t>(width, channels)),
        cache_(pillow_tap_limit<F>(how_.y), width, channels, context) {
    horizontal_.prepare(job.source, [&](int x, int32_t* weights) {
      const TapRange range = taps(how_.x, job.columns.begin + x, how_.x_bits, weights);
      for (int k = 0; k < range.count; ++k) weights[k] >>= kFixedBits - how_.x_bits;
      return range;
    });
  }

  void write(int y, Row<uint8_t> to) override {
    const TapRange range = taps(how_.y, y, how_.y_bits, weights_);
    weights_[range.count] = 0;
    const int pairs = (range.count + 1) / 2;
    ptrdiff_t distance = 0;
    for (int i = 0; i < pairs; ++i) {
      const Row<const uint8_t> upper = row(range.first + 2 * i);
      const Row<const uint8_t> lower = row(range.first + minimum(2 * i + 1, range.count - 1));
      pairs_[i].set_whole(upper.first, lower.first, weights_ + 2 * i, how_.y_bits);
      distance = upper.distance;
    }
    for (int c = 0; c < channels; ++c) {
      FUSEGEN_CALL(isa_,
                   vertical_torch(pairs_, pairs, c * distance, how_.y_bits, to.plane(c), width));
    }
  }

 private:
  TapRange taps(const Axis& axis, int i, int bits, int32_t* weights) const {
    return PillowTaps<F>(axis, i, bits).next(weights, raw_);
  }

  Row<const uint8_t> row(int y) {
    return cache_.get(y, [&](Row<uint8_t> to) {
      horizontal_(y, 2, sums_);
      for (int c = 0; c < channels; ++c) {
        FUSEGEN_CALL(isa_, narrow_row(sums_.plane(c), how_.x_bits, to.plane(c), width));
      }
    });
  }

  const Resampling how_;
  const int limit_;
  double* const raw_;
  int32_t* const weights_;
  RowPair* const pairs_;
  HorizontalPass<Int32Sum> horizontal_;
  const Row<int32_t> sums_;
  RowCache<uint8_t> cache_;
};

// Each column has its own order of operations, so a vector holds one pixel's channels.
template <Filter F>
class TorchFloatRows final : public ComputedRows<float> {
 public:
  TorchFloatRows(Rows<float>& source, const ResizeJob& job, const Context& context)
      : ComputedRows(job.columns.size, source.channels, context),
        source_(source),
        rows_(job.resampling.y),
        limit_(pillow_tap_limit<F>(job.resampling.x)),
        ranges_(context.arena.take<TapRange>(width)),
        weights_(context.arena.take<float>(static_cast<size_t>(width) * limit_)),
        row_weights_(context.arena.take<float>(pillow_tap_limit<F>(rows_))),
        pixels_(context.scratch_row<float>(3 * source.width, 1).first),
        cache_(pillow_tap_limit<F>(rows_), width, channels, context) {
    for (int x = 0; x < width; ++x) {
      ranges_[x] = taps(job.resampling.x, job.columns.begin + x, weights_ + x * limit_);
      ranges_[x].first -= job.source.begin;
    }
  }

  void write(int y, Row<float> to) override {
    const TapRange range = taps(rows_, y, row_weights_);
    for (int k = 0; k < range.count; ++k) {
      const Row<const float> from = row(range.first + k);
      for (int c = 0; c < channels; ++c) {
        if (k < first_fused_tap(range.count)) {
          FUSEGEN_CALL(isa_,
                       add_weighted(from.plane(c), row_weights_[k], k == 0, to.plane(c), width));
        } else {
          FUSEGEN_CALL(isa_, add_fused(from.plane(c), row_weights_[k], to.plane(c), width));
        }
      }
    }
  }

 private:
  static TapRange taps(const Axis& axis, int i, float* weights) {
    return torch_float_taps<F>(axis, i, [&](int k, float weight) { weights[k] = weight; });
  }

  // A gray row is three equal planes.
  Row<const float> row(int y) {
    return cache_.get(y, [&](Row<float> to) {
      FUSEGEN_CALL(isa_, interleave(source_.read(y), pixels_, source_.width));
      FUSEGEN_CALL(isa_, horizontal_torch(pixels_, ranges_, weights_, limit_, to, width));
    });
  }

  Rows<float>& source_;
  const Axis rows_;
  const ptrdiff_t limit_;
  TapRange* const ranges_;
  float *const weights_, *const row_weights_, *const pixels_;
  RowCache<float> cache_;
};

}  // namespace cpu
}  // namespace
}  // namespace fusegen

#endif
