// Chooses the instruction set. FUSEGEN_SIMD is 0 where there is none, or on request.
#ifndef FUSEGEN_CPU_SIMD_VECTORS_H_
#define FUSEGEN_CPU_SIMD_VECTORS_H_

// GCC for Windows spills AVX registers to stack slots that it fails to align (its bug 54412).
#ifndef FUSEGEN_SIMD
#if defined(_WIN32) && defined(__GNUC__) && !defined(__clang__)
#define FUSEGEN_SIMD 0
#elif defined(__x86_64__) || (defined(_M_X64) && !defined(_M_ARM64EC)) || defined(__AARCH64EL__)
#define FUSEGEN_SIMD 1
#else
#define FUSEGEN_SIMD 0
#endif
#endif

#if FUSEGEN_SIMD
#ifdef __AARCH64EL__
#include "neon.h"
#else
#include "avx2.h"
#endif

// Loops over channels must vanish, even at -O2, for their arrays to stay in registers.
#ifdef __GNUC__
#define FUSEGEN_SIMD_UNROLL _Pragma("GCC unroll 8")
#else
#define FUSEGEN_SIMD_UNROLL
#endif

namespace fusegen {
namespace {
namespace cpu {
namespace simd {

// How many values of each width a vector holds.
constexpr int kBytes = 16 * kLanes, kWords = 8 * kLanes, kFloats = 4 * kLanes;

// Two 16-bit weights, for dot16.
FUSEGEN_SIMD_INLINE Ints all_pairs(int first, int second) {
  return all32(static_cast<int>((first & 0xffffu) | static_cast<uint32_t>(second) << 16));
}

// Saturates four consecutive vectors of 32-bit values to one of bytes.
FUSEGEN_SIMD_INLINE Ints to_bytes(const Ints (&v)[4]) {
  return order_packed_twice(pack16(pack32(v[0], v[1]), pack32(v[2], v[3])));
}

template <int N>
struct Planes {
  Ints plane[N];
};

// Each lane of each vector holds four bytes of three channels in turn. Sorts them by channel.
FUSEGEN_SIMD_INLINE Planes<3> by_channel(const Ints (&v)[4]) {
  const Ints first = zip32_low(v[0], v[1]), second = zip32_low(v[2], v[3]);
  return {{zip64_low(first, second), zip64_high(first, second),
           zip64_low(zip32_high(v[0], v[1]), zip32_high(v[2], v[3]))}};
}

}  // namespace simd
}  // namespace cpu
}  // namespace
}  // namespace fusegen

#endif
#endif
