// The taps of torch's antialiased resizes. Its 8-bit one has Pillow's weights at a lower precision.
#ifndef FUSEGEN_TORCH_TAPS_H_
#define FUSEGEN_TORCH_TAPS_H_

#include <atomic>
#include <cmath>

#include "pillow_taps.h"

namespace fusegen {
namespace FUSEGEN_PRIVATE {

// The most fraction bits, up to Pillow's, that leave a weight within 16 bits.
inline int bits_for(double weight) {
  int bits = kFixedBits;
  while (bits > 0 && weight * (1 << bits) + 0.5 >= 1 << 15) --bits;
  return bits;
}

// The precision of an axis, which its largest weight decides. That one is usually at an edge, where
// taps are dropped, so this goes inwards from both and stops once no other can be large enough.
template <Filter F>
int find_weight_bits(const Axis& axis) {
  if (axis.from == axis.to) return bits_for(1);
  if (is_aliased_8_bit(F)) {
    // Some weight is at least a half, and none reaches 2.
    for (int i = 0; i < axis.to; ++i) {
      const auto taps = aliased_byte_taps<F == Filter::kTorchAliasedBicubic ? 4 : 2>(axis, i);
      if (taps.largest * (1 << 15) + 0.5 >= 1 << 15) return 14;
    }
    return 15;
  }
  const PillowTaps<F> taps(axis, 0);
  // A whole window's weights are a Riemann sum of the kernel, off by less than 0.75 / stretch.
  const double stretch = maximum(axis.scale, 1.);
  const int fewest_inside = maximum(bits_for(1 / (stretch - 0.75 / stretch)), 14);
  const int edge = ceil_int(pillow_radius<F>(axis) / axis.scale) + 1;
  int bits = kFixedBits;
  for (int i = 0; 2 * i < axis.to && (i < edge || bits > fewest_inside); ++i) {
    const double weight = maximum(taps.largest_weight(i), taps.largest_weight(axis.to - 1 - i));
    bits = minimum(bits, bits_for(weight));
  }
  return bits;
}

// The search may evaluate every weight, and a call describes each of its items several times.
template <Filter F>
FUSEGEN_NOINLINE int torch_weight_bits(const Axis& axis) {
  static std::atomic<uint64_t> known[16];  // each is a key, and the bits in its last byte
  static std::atomic<unsigned> count;
  const uint64_t key = static_cast<uint64_t>(axis.from) << 24 | axis.to;
  for (const auto& each : known) {
    const uint64_t entry = each.load(std::memory_order_relaxed);
    if (entry >> 8 == key) return static_cast<uint8_t>(entry);
  }
  const int bits = find_weight_bits<F>(axis);
  known[count++ % 16].store(key << 8 | bits, std::memory_order_relaxed);
  return bits;
}

// Of a sum of `count` taps, those from this one on are fused multiply-adds: in torch's x86-64
// builds the compiler unrolled the loop by four, and contracted only the remainder.
FUSEGEN_SHARED int first_fused_tap(int count) { return count - (count - 1) % 4; }

template <Filter F>
FUSEGEN_SHARED float torch_float_kernel(float x) {
  if (F != Filter::kTorchFloatBicubic) return x < 1 ? 1 - x : 0;
  if (x < 1) return fmaf(product(fmaf(1.5f, x, -2.5f), x), x, 1.f);
  return x < 2 ? fmaf(fmaf(fmaf(-0.5f, x, 2.5f), x, -4.f), x, 2.f) : 0;
}

// Calls set(k, weight) for each tap of output position i. There are at most pillow_tap_limit.
template <Filter F, class Set>
FUSEGEN_SHARED TapRange torch_float_taps(const Axis& axis, int i, const Set& set) {
  if (axis.from == axis.to) return set(0, 1.f), TapRange{i, 1};
  const float scale = quotient(static_cast<float>(axis.from), static_cast<float>(axis.to));
  const float stretch = maximum(scale, 1.f), inverse = quotient(1.f, stretch);
  const float radius = product(static_cast<float>(filter_radius(F)), stretch);
  const float centre = product(static_cast<float>(i) + 0.5f, scale);
  const int first = maximum(static_cast<int>(double{centre - radius} + 0.5), 0);
  const int end = minimum(static_cast<int>(double{centre + radius} + 0.5), axis.from);
  const int count = minimum(end - first, 2 * ceil_int(radius) + 1);
  const auto unscaled = [&](int k) {
    const double offset = double{static_cast<float>(first + k) - centre} + 0.5;
    return torch_float_kernel<F>(fabsf(static_cast<float>(product(offset, double{inverse}))));
  };
  float total = 0;
  for (int k = 0; k < count; ++k) total += unscaled(k);
  for (int k = 0; k < count; ++k) set(k, quotient(unscaled(k), total == 0 ? 1.f : total));
  return {first, count};
}

}  // namespace FUSEGEN_PRIVATE
}  // namespace fusegen

#endif
