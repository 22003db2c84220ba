// Normalisation, and the element types that a result can be stored as.
#ifndef FUSEGEN_ENCODING_H_
#define FUSEGEN_ENCODING_H_

#include <cstring>

#include "arithmetic.h"

namespace fusegen {
namespace FUSEGEN_PRIVATE {

// The SDK multiplies by a rounded reciprocal of std. The codebases divide.
enum class Scaling { kMultiply, kDivide };

// One channel's (x - mean) * factor, or (x - mean) / factor.
struct Norm {
  float mean, factor;
};

template <Scaling S>
FUSEGEN_SHARED float normalized(float x, const Norm& norm) {
  return S == Scaling::kDivide ? quotient(x - norm.mean, norm.factor)
                               : product(x - norm.mean, norm.factor);
}

// IEEE binary16, rounded half to even.
FUSEGEN_SHARED uint16_t float16_bits(float x) {
#ifdef __CUDA_ARCH__
  uint16_t half;
  asm("cvt.rn.f16.f32 %0, %1;" : "=h"(half) : "f"(x));
  return half;
#else
  uint32_t bits;
  std::memcpy(&bits, &x, sizeof bits);
  const uint32_t sign = (bits >> 16) & 0x8000, size = bits & 0x7fffffff;
  const uint32_t smallest_normal = 113u << 23, rebias = 112u << 23, infinity = 0x7c00;
  if (size > 0x7f800000) return static_cast<uint16_t>(sign | 0x7e00);
  if (size < smallest_normal) {
    const int units = nearest_int((sign ? -x : x) * 16777216.f);
    return static_cast<uint16_t>(sign | static_cast<uint32_t>(units));
  }
  const uint32_t rounded = (size - rebias + 0xfff + ((size >> 13) & 1)) >> 13;
  return static_cast<uint16_t>(sign | minimum(rounded, infinity));
#endif
}

// The upper half of a float32, rounded half to even, with torch's one NaN.
FUSEGEN_SHARED uint16_t bfloat16_bits(float x) {
  uint32_t bits;
  memcpy(&bits, &x, sizeof bits);
  const uint32_t rounded = (bits + 0x7fff + ((bits >> 16) & 1)) >> 16;
  return static_cast<uint16_t>((bits & 0x7fffffff) > 0x7f800000 ? 0x7fc0 : rounded);
}

// ONNX's QuantizeLinear: round(x / scale) + zero_point, kept from `lowest` to `lowest` + 255.
struct Quantization {
  using Result = uint8_t;
  float scale;
  int zero_point, lowest;

  FUSEGEN_SHARED float min_steps() const { return static_cast<float>(lowest - zero_point); }
  FUSEGEN_SHARED float max_steps() const { return min_steps() + 255.f; }

  // An int8 result is returned as its two's complement byte. NaN gives `lowest`.
  FUSEGEN_SHARED uint8_t operator()(float x) const { return of_steps(quotient(x, scale)); }

  FUSEGEN_SHARED uint8_t of_steps(float scaled) const {
    const int steps = nearest_int(minimum(maximum(min_steps(), scaled), max_steps()));
    return static_cast<uint8_t>(steps + zero_point);
  }
};

inline Quantization quantization_of(double scale, double zero_point, int lowest) {
  return {static_cast<float>(scale), static_cast<int>(zero_point), lowest};
}

}  // namespace FUSEGEN_PRIVATE
}  // namespace fusegen

#endif
