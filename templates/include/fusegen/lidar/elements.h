// Features are computed as float, and stored as float or as the bits of a float16.
#ifndef FUSEGEN_LIDAR_ELEMENTS_H_
#define FUSEGEN_LIDAR_ELEMENTS_H_

#include "../encoding.h"

namespace fusegen {
namespace {
namespace lidar {

FUSEGEN_SHARED void store_float(float x, float& to) { to = x; }
FUSEGEN_SHARED void store_float(float x, uint16_t& to) {
  to = x == x ? float16_bits(x) : uint16_t{0x7e00};
}

template <class Element>
FUSEGEN_SHARED float load_float(Element x) {
  return x;
}

template <>
FUSEGEN_SHARED float load_float(uint16_t half) {
  float x;
#ifdef __CUDA_ARCH__
  asm("cvt.f32.f16 %0, %1;" : "=f"(x) : "h"(half));
  return x;
#else
  const uint32_t size = half & 0x7fffu;
  const uint32_t bits = (size << 13) + ((size < 0x7c00 ? 112u : 224u) << 23);
  std::memcpy(&x, &bits, sizeof x);
  if (size < 0x400) x = static_cast<float>(size) / 16777216.f;
  return half & 0x8000 ? -x : x;
#endif
}

}  // namespace lidar
}  // namespace
}  // namespace fusegen

#endif
