// The taps of torch's resizes without antialiasing. Which products are fused with a sum is the
// doing of the compiler of its x86-64 builds.
#ifndef FUSEGEN_ALIASED_TAPS_H_
#define FUSEGEN_ALIASED_TAPS_H_

#include <cmath>

#include "filter.h"

namespace fusegen {
namespace FUSEGEN_PRIVATE {

FUSEGEN_SHARED constexpr int aliased_tap_count(Filter filter) {
  return 2 * static_cast<int>(filter_radius(filter));
}

// Returns the first of N taps, which may lie outside the image, and leaves the position's fraction.
template <int N, class Real>
FUSEGEN_SHARED int split_position(const Axis& axis, Real& position) {
  if (N == 2) position = maximum(position, Real{0});
  const int pixel = minimum(static_cast<int>(floorf(static_cast<float>(position))), axis.from - 1);
  position = minimum(maximum(position - static_cast<Real>(pixel), Real{0}), Real{1});
  return pixel + 1 - N / 2;
}

// For floats. Each tap is clamped to the image, and keeps its own product.
template <int N>
FUSEGEN_SHARED Taps<float, N> aliased_float_taps(const Axis& axis, int i) {
  const float scale = quotient(static_cast<float>(axis.from), static_cast<float>(axis.to));
  float t = fmaf(scale, static_cast<float>(i) + 0.5f, -0.5f);
  Taps<float, N> taps;
  taps.first = split_position<N>(axis, t);
  FUSEGEN_UNROLL
  for (int k = 0; k < N; ++k) {
    const float x = k < N / 2 ? t : 1 - t, outer = x + 1;
    if (N == 2) {
      taps.weight[k] = k == 0 ? 1 - t : t;
    } else if (k == 1 || k == 2) {
      taps.weight[k] = product(product(fmaf(1.25f, x, -2.25f), x), x) + 1;
    } else {
      taps.weight[k] = product(fmaf(fmaf(-0.75f, outer, 3.75f), outer, -6.f), outer) + 3;
    }
  }
  return taps;
}

// The tap that is the k-th term of a float sum. Only the first term's product is rounded.
FUSEGEN_SHARED constexpr int summed_tap(int k) { return k < 2 ? 1 - k : k; }

// Whether a float resize weighs its four pixels in one sum, instead of making two passes.
FUSEGEN_SHARED bool has_one_pass(Filter filter, const Resampling& r, int channels) {
  const bool is_serial = filter == Filter::kTorchSerialAliasedBilinear && channels == 3;
  return aliased_tap_count(filter) == 2 && (is_serial || r.x.to + r.y.to <= 128);
}

// For bytes. Taps beyond an edge join the edge's before their weights are rounded.
struct AliasedTaps {
  TapRange range;
  double weight[4];
  double largest;  // of the weights, and of their sums on the way
};

template <int N>
FUSEGEN_SHARED AliasedTaps aliased_byte_taps(const Axis& axis, int i) {
  double t = fma(axis.scale, i + 0.5, -0.5);
  const int first = split_position<N>(axis, t), start = axis.clamp_index(first);
  AliasedTaps taps = {{start, axis.clamp_index(first + N - 1) - start + 1}, {}, 0};
  FUSEGEN_UNROLL
  for (int k = 0; k < N; ++k) {
    const double x = fabs(k + 1 - N / 2 - t);
    const double weight = N == 2  ? 1 - x
                          : x < 1 ? product(product(product(1.25, x) - 2.25, x), x) + 1
                                  : product(product(product(-0.75, x) + 3.75, x) - 6, x) + 3;
    // Constant indices keep the weights in a GPU's registers.
    FUSEGEN_UNROLL
    for (int slot = 0; slot < N; ++slot) {
      if (start + slot != axis.clamp_index(first + k)) continue;
      taps.weight[slot] += weight;
      taps.largest = maximum(taps.largest, taps.weight[slot]);
    }
  }
  return taps;
}

}  // namespace FUSEGEN_PRIVATE
}  // namespace fusegen

#endif
