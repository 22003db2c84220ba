// torch's antialiased resize of float images.
#ifndef FUSEGEN_CPU_RESIZE_TORCH_H_
#define FUSEGEN_CPU_RESIZE_TORCH_H_

#include "../torch_taps.h"
#include "horizontal_pass.h"

namespace fusegen {
namespace FUSEGEN_PRIVATE {
namespace cpu {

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
}  // namespace FUSEGEN_PRIVATE
}  // namespace fusegen

#endif
