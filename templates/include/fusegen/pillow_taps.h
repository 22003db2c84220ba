// Which source pixels Pillow's resize reads for an output position, and with what weights.
#ifndef FUSEGEN_PILLOW_TAPS_H_
#define FUSEGEN_PILLOW_TAPS_H_

#include "aliased_taps.h"
#include "blend.h"
#include "filter.h"
#include "opencv_taps.h"
#include "trigonometry.h"

namespace fusegen {
namespace FUSEGEN_PRIVATE {

FUSEGEN_SHARED double sinc(double x) {
  const double angle = product(x, pi());
  return x == 0 ? 1 : sine_cosine(angle).sine / angle;
}

template <Filter F>
FUSEGEN_SHARED double pillow_kernel(double offset) {
  const double x = offset < 0 ? -offset : offset;
  static_assert(!is_pillow(F) || !stretches(F) || F <= Filter::kTorchLanczos,
                "a new Pillow filter needs its kernel here");
  switch (F) {
    case Filter::kPillowBox:
      return offset > -0.5 && offset <= 0.5 ? 1 : 0;
    case Filter::kPillowHamming: {
      if (x == 0 || x >= 1) return x == 0;
      // Pillow writes these two constants in single precision.
      const double cosine = sine_cosine(product(x, pi())).cosine;
      return product(sinc(x), double{0.54f} + product(double{0.46f}, cosine));
    }
    case Filter::kTorchBicubic:
    case Filter::kPillowBicubic:  // Keys' kernel with A = -0.5
      if (x < 1) return product(product(product(1.5, x) - 2.5, x), x) + 1;
      return x < 2 ? (product(product(x - 5, x) + 8, x) - 4) * -0.5 : 0;
    case Filter::kTorchLanczos:
    case Filter::kPillowLanczos:
      return offset >= -3 && offset < 3 ? product(sinc(offset), sinc(offset / 3)) : 0;
    default:  // bilinear
      return x < 1 ? 1 - x : 0;
  }
}

// How far from an output pixel's centre the filter reads, in source pixels.
template <Filter F>
FUSEGEN_SHARED double pillow_radius(const Axis& axis) {
  return product(filter_radius(F), maximum(axis.scale, 1.));
}

// An upper bound on the taps of one output position.
template <Filter F>
FUSEGEN_SHARED int pillow_tap_limit(const Axis& axis) {
  if (F == Filter::kPillowNearest || F == Filter::kTorchNearest) return 1;
  if (is_aliased_8_bit(F)) return minimum(aliased_tap_count(F), axis.from);
  // Positions in float32 can be off by more.
  const int spare = is_torch_float(F) ? 4 : 2;
  return minimum(static_cast<int>(2 * pillow_radius<F>(axis)) + spare, axis.from);
}

// Iterates over the taps of consecutive output positions. Weights have kFixedBits fraction bits, of
// which only the upper `bits` are used.
template <Filter F>
class PillowTaps {
 public:
  FUSEGEN_SHARED PillowTaps(const Axis& axis, int start, int bits = kFixedBits)
      : axis_(axis),
        radius_(pillow_radius<F>(axis)),
        inverse_scale_(1 / maximum(axis.scale, 1.)),
        position_(axis.scale * 0.5),
        next_(start),
        bits_(is_torch_8_bit(F) ? bits : kFixedBits) {
    // Pillow's nearest accumulates its position, and the rounding errors decide which pixel is
    // taken.
    for (int i = 0; F == Filter::kPillowNearest && i < start; ++i) position_ += axis.scale;
  }

  // Both arrays need room for pillow_tap_limit values. `raw` is scratch, and may be null: then each
  // weight is computed twice.
  FUSEGEN_SHARED TapRange next(int32_t* weights, double* raw) {
    if (F == Filter::kPillowNearest) {
      const int pixel = axis_.clamp_index(static_cast<int>(position_));
      position_ += axis_.scale;
      weights[0] = 1 << kFixedBits;
      return {pixel, 1};
    }
    if (F == Filter::kTorchNearest) {
      const float scale = quotient(static_cast<float>(axis_.from), static_cast<float>(axis_.to));
      weights[0] = 1 << kFixedBits;
      return {
          axis_.clamp_index(static_cast<int>(product(static_cast<float>(next_++) + 0.5f, scale))),
          1};
    }
    if (is_aliased_8_bit(F)) {
      const AliasedTaps taps =
          aliased_byte_taps<F == Filter::kTorchAliasedBicubic ? 4 : 2>(axis_, next_++);
      FUSEGEN_UNROLL
      for (int k = 0; k < 4; ++k) {
        if (k < taps.range.count) weights[k] = rounded(taps.weight[k]);
      }
      return taps.range;
    }
    const double centre = product(next_++ + 0.5, axis_.scale);
    const int first = window(centre).first, count = window(centre).count;
    double sum = 0;
    for (int k = 0; k < count; ++k) {
      const double weight = unscaled(first + k, centre);
      if (raw) raw[k] = weight;
      sum += weight;
    }
    if (sum == 0) sum = 1;
    for (int k = 0; k < count; ++k) {
      weights[k] = rounded((raw ? raw[k] : unscaled(first + k, centre)) / sum);
    }
    return {first, count};
  }

  double largest_weight(int i) const {
    const double centre = product(i + 0.5, axis_.scale);
    const TapRange range = window(centre);
    double sum = 0, largest = 0;
    for (int k = 0; k < range.count; ++k) {
      const double weight = unscaled(range.first + k, centre);
      sum += weight;
      largest = maximum(largest, weight);
    }
    return largest / sum;
  }

 private:
  FUSEGEN_SHARED int32_t rounded(double weight) const {
    return static_cast<int32_t>(weight * (1 << bits_) + (weight < 0 ? -0.5 : 0.5)) *
           (1 << (kFixedBits - bits_));
  }

  FUSEGEN_SHARED TapRange window(double centre) const {
    const int first = maximum(static_cast<int>(centre - radius_ + 0.5), 0);
    return {first, minimum(static_cast<int>(centre + radius_ + 0.5), axis_.from) - first};
  }

  FUSEGEN_SHARED double unscaled(int pixel, double centre) const {
    return pillow_kernel<F>(product(pixel - centre + 0.5, inverse_scale_));
  }

  Axis axis_;
  double radius_, inverse_scale_, position_;
  int next_, bits_;
};

}  // namespace FUSEGEN_PRIVATE
}  // namespace fusegen

#endif
