// How OpenCV and Pillow combine weighted pixels, down to the order of every sum.
#ifndef FUSEGEN_BLEND_H_
#define FUSEGEN_BLEND_H_

#include "arithmetic.h"

namespace fusegen {
namespace FUSEGEN_PRIVATE {

struct TapRange {
  int first, count;
};

// 8-bit bilinear keeps 15 bits between its horizontal and vertical passes.
FUSEGEN_SHARED int16_t linear_intermediate(int sum) { return static_cast<int16_t>(sum >> 4); }

// The casts change no value. They let a compiler see 16-bit multiplications.
FUSEGEN_SHARED uint8_t linear_blend_rows(int16_t r0, int16_t r1, int16_t w0, int16_t w1) {
  const int16_t sum = static_cast<int16_t>(static_cast<int16_t>((r0 * w0) >> 16) +
                                           static_cast<int16_t>((r1 * w1) >> 16) + 2);
  return static_cast<uint8_t>(sum >> 2);
}

enum : int { kFixedBits = 22 };

// The final rounding of OpenCV's bicubic and lanczos, and of each Pillow pass. The sum wraps, as
// theirs does.
FUSEGEN_SHARED uint8_t from_fixed(uint32_t sum) {
  return saturated(static_cast<int32_t>(sum + (1u << (kFixedBits - 1))) >> kFixedBits);
}

template <int N>
FUSEGEN_SHARED uint8_t fixed_blend_rows(const int32_t (&row)[N], const int (&weight)[N]) {
  uint32_t sum = 0;
  FUSEGEN_UNROLL
  for (int k = 0; k < N; ++k) sum += static_cast<uint32_t>(row[k] * weight[k]);
  return from_fixed(sum);
}

// OpenCV's SIMD loop over an interleaved row rounds differently from its scalar tail. These are its
// vector widths.
enum : int { kCubicLanes = 8, kFloatLanes = 4 };

// How many values OpenCV's SIMD loop covers.
FUSEGEN_SHARED int vector_body(int values, int lanes) { return values - values % lanes; }

// OpenCV's SIMD loop sums `backwards`, from the last tap to the first.
template <int N>
FUSEGEN_SHARED float float_sum(const float (&value)[N], const float (&weight)[N], bool backwards) {
  float sum = backwards ? product(value[N - 1], weight[N - 1]) : product(value[0], weight[0]);
  FUSEGEN_UNROLL
  for (int k = 1; k < N; ++k) {
    sum += backwards ? product(value[N - 1 - k], weight[N - 1 - k]) : product(value[k], weight[k]);
  }
  return sum;
}

FUSEGEN_SHARED float cubic_float_weight(int weight) {
  return static_cast<float>(weight) * (1.f / (1 << kFixedBits));
}

// OpenCV's SIMD loop does the vertical pass of 8-bit bicubic in float32.
FUSEGEN_SHARED uint8_t cubic_blend_rows(const int32_t (&row)[4], const int (&weight)[4],
                                        bool in_body) {
  if (!in_body) return fixed_blend_rows(row, weight);
  float value[4], scaled[4];
  FUSEGEN_UNROLL
  for (int k = 0; k < 4; ++k) {
    value[k] = static_cast<float>(row[k]);
    scaled[k] = cubic_float_weight(weight[k]);
  }
  return stored_as<uint8_t>(float_sum(value, scaled, true));
}

// The area filter at whole ratios: the mean of a block of pixels.
struct Block {
  int width, height;
  float inverse_area;

  FUSEGEN_SHARED bool is_halving() const { return width == 2 && height == 2; }
};

template <class T>
struct BlockSum;

template <>
struct BlockSum<uint8_t> {
  uint32_t sum = 0;

  FUSEGEN_SHARED void add(uint8_t value, int /*index*/, const Block&, bool /*in_pairs*/) {
    sum += value;
  }
  FUSEGEN_SHARED uint8_t mean(const Block& block) const {
    if (block.is_halving()) return static_cast<uint8_t>((sum + 2) >> 2);
    const float total = static_cast<float>(static_cast<int32_t>(sum));
    return stored_as<uint8_t>(product(total, block.inverse_area));
  }
};

// OpenCV adds floats in row-major order, in groups of four, and then the remainder one by one. Its
// SIMD loop for halving one or four channels adds in pairs.
template <>
struct BlockSum<float> {
  float sum = 0, group = 0;

  FUSEGEN_SHARED void add(float value, int index, const Block& block, bool in_pairs) {
    const int last = in_pairs ? 1 : 3;
    if (index >= vector_body(block.width * block.height, 4)) {
      sum += value;
      return;
    }
    group = (index & last) == 0 ? value : group + value;
    if ((index & last) == last) sum += group;
  }
  FUSEGEN_SHARED float mean(const Block& block) const { return product(sum, block.inverse_area); }
};

FUSEGEN_SHARED bool adds_in_pairs(const Block& block, int channels, int x, int width) {
  return block.is_halving() &&
         (channels == 4 || (channels == 1 && x < vector_body(width, kFloatLanes)));
}

}  // namespace FUSEGEN_PRIVATE
}  // namespace fusegen

#endif
