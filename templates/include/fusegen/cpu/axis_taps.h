// A filter's taps for resize_pillow.h, behind an interface, so that all such filters share its
// rows.
#ifndef FUSEGEN_CPU_AXIS_TAPS_H_
#define FUSEGEN_CPU_AXIS_TAPS_H_

#include "../pillow_taps.h"
#include "arena.h"

namespace fusegen {
namespace FUSEGEN_PRIVATE {
namespace cpu {

class AxisTaps {
 public:
  // Writes the weights of output position i. It is quickest in order.
  virtual TapRange operator()(int i, int32_t* weights) = 0;

 protected:
  ~AxisTaps() = default;
};

struct TapFactory {
  int (*limit)(const Axis& axis);
  // Weights have `bits` fraction bits.
  AxisTaps& (*make)(const Axis& axis, int bits, Arena& arena);
};

template <Filter F>
class FilterAxisTaps final : public AxisTaps {
 public:
  static TapFactory factory() {
    return {pillow_tap_limit<F>, [](const Axis& axis, int bits, Arena& arena) -> AxisTaps& {
              return arena.make<FilterAxisTaps>(axis, bits, arena);
            }};
  }

  FilterAxisTaps(const Axis& axis, int bits, Arena& arena)
      : axis_(axis),
        bits_(bits),
        taps_(axis, 0, bits),
        raw_(arena.take<double>(pillow_tap_limit<F>(axis))) {}

  TapRange operator()(int i, int32_t* weights) override {
    if (std::exchange(next_, i + 1) != i) taps_ = PillowTaps<F>(axis_, i, bits_);
    const TapRange range = taps_.next(weights, raw_);
    for (int k = 0; is_torch_8_bit(F) && k < range.count; ++k) weights[k] >>= kFixedBits - bits_;
    return range;
  }

 private:
  const Axis axis_;
  const int bits_;
  PillowTaps<F> taps_;
  int next_ = 0;
  double* const raw_;
};

}  // namespace cpu
}  // namespace FUSEGEN_PRIVATE
}  // namespace fusegen

#endif
