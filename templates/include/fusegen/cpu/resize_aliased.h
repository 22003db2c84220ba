// torch's resize of float images without antialiasing.
#ifndef FUSEGEN_CPU_RESIZE_ALIASED_H_
#define FUSEGEN_CPU_RESIZE_ALIASED_H_

#include "../aliased_taps.h"
#include "horizontal_pass.h"

namespace fusegen {
namespace FUSEGEN_PRIVATE {
namespace cpu {

// Each column's pixels are gathered side by side, in the order of its sum. In such a short sum,
// horizontal_torch fuses every product but the first, as is needed here.
template <Filter F>
class AliasedFloatRows final : public ComputedRows<float> {
  static constexpr int kTaps = aliased_tap_count(F);

 public:
  AliasedFloatRows(Rows<float>& source, const ResizeJob& job, const Context& context)
      : ComputedRows(job.columns.size, source.channels, context),
        source_(source),
        rows_(job.resampling.y),
        terms_(has_one_pass(F, job.resampling, channels) ? 4 : kTaps),
        ranges_(context.arena.take<TapRange>(width)),
        columns_(context.arena.take<int>(kTaps * width)),
        weights_(context.arena.take<float>(kTaps * width)),
        products_(context.arena.take<float>(terms_ * width)),
        pixels_(context.scratch_row<float>(3 * terms_ * width, 1).first),
        cache_(kTaps, width, channels, context) {
    const Axis& axis = job.resampling.x;
    for (int x = 0; x < width; ++x) {
      const Taps<float, kTaps> taps = aliased_float_taps<kTaps>(axis, job.columns.begin + x);
      ranges_[x] = {terms_ * x, terms_};
      for (int k = 0; k < kTaps; ++k) {
        columns_[kTaps * x + k] = axis.clamp_index(taps.first + summed_tap(k)) - job.source.begin;
        weights_[kTaps * x + k] = taps.weight[summed_tap(k)];
      }
    }
  }

  void write(int y, Row<float> to) override {
    const Taps<float, kTaps> taps = aliased_float_taps<kTaps>(rows_, y);
    if (terms_ != kTaps) return write_in_one_pass(taps, to);
    Row<const float> rows[kTaps];
    for (int k = 0; k < kTaps; ++k) rows[k] = row(rows_.clamp_index(taps.first + k));
    for (int c = 0; c < channels; ++c) {
      FUSEGEN_CALL(isa_, add_weighted(rows[1].plane(c), taps.weight[1], true, to.plane(c), width));
      for (int k = 1; k < kTaps; ++k) {
        const int tap = summed_tap(k);
        FUSEGEN_CALL(isa_, add_fused(rows[tap].plane(c), taps.weight[tap], to.plane(c), width));
      }
    }
  }

 private:
  // The terms are upper right, upper left, lower left, lower right.
  void write_in_one_pass(const Taps<float, kTaps>& taps, Row<float> to) {
    if (std::exchange(gathered_, taps.first) != taps.first) {
      gather(taps.first, 0, 1);
      gather(rows_.clamp_index(taps.first + 1), 3, -1);
    }
    const float upper = taps.weight[0], lower = taps.weight[1];
    for (int x = 0; x < width; ++x) {
      const float right = weights_[2 * x], left = weights_[2 * x + 1];
      float* const weight = products_ + 4 * x;
      weight[0] = upper * right, weight[1] = upper * left;
      weight[2] = lower * left, weight[3] = lower * right;
    }
    FUSEGEN_CALL(isa_, horizontal_torch(pixels_, ranges_, products_, 4, to, width));
  }

  Row<const float> row(int y) {
    return cache_.get(y, [&](Row<float> to) {
      gather(y, 0, 1);
      FUSEGEN_CALL(isa_, horizontal_torch(pixels_, ranges_, weights_, kTaps, to, width));
    });
  }

  // Makes each column's pixels of row y its terms `first`, `first + apart` and so on.
  void gather(int y, int first, int apart) {
    const Row<const float> from = source_.read(y);
    for (int x = 0; x < width; ++x) {
      for (int k = 0; k < kTaps; ++k) {
        float* const pixel = pixels_ + 3 * (terms_ * x + first + k * apart);
        for (int c = 0; c < 3; ++c) pixel[c] = from.plane(c)[columns_[kTaps * x + k]];
      }
    }
  }

  Rows<float>& source_;
  const Axis rows_;
  const int terms_;  // of a column's sum
  TapRange* const ranges_;
  int* const columns_;
  float *const weights_, *const products_, *const pixels_;
  RowCache<float> cache_;
  int gathered_ = -1;  // the upper row in `pixels_`
};

}  // namespace cpu
}  // namespace FUSEGEN_PRIVATE
}  // namespace fusegen

#endif
