// The vector operations of the row functions, in AVX2 with FMA and F16C. A vector is two 16-byte
// lanes, and no operation crosses them unless it says so.
#ifndef FUSEGEN_CPU_SIMD_AVX2_H_
#define FUSEGEN_CPU_SIMD_AVX2_H_

#include <immintrin.h>
#ifdef _MSC_VER
#include <intrin.h>
#endif

#include <cstring>

#include "../../arithmetic.h"

#if defined(__GNUC__) || defined(__clang__)
#define FUSEGEN_SIMD_FUNCTION inline __attribute__((target("avx2,fma,f16c")))
#define FUSEGEN_SIMD_INLINE FUSEGEN_SIMD_FUNCTION __attribute__((always_inline))
#else
#define FUSEGEN_SIMD_FUNCTION inline
#define FUSEGEN_SIMD_INLINE __forceinline
#endif

namespace fusegen {
namespace FUSEGEN_PRIVATE {
namespace cpu {
namespace simd {

constexpr int kLanes = 2;
constexpr const char* kName = "AVX2";
using Ints = __m256i;
using Floats = __m256;

// Every processor with AVX2 and FMA has F16C.
inline bool is_available() {
#ifdef _MSC_VER
  static const bool available = [] {
    int basic[4], extended[4];
    __cpuid(basic, 1);
    __cpuidex(extended, 7, 0);
    const int fma_and_xsave = 1 << 12 | 1 << 27, avx2 = 1 << 5;
    return (basic[2] & fma_and_xsave) == fma_and_xsave && (extended[1] & avx2) &&
           (_xgetbv(0) & 6) == 6;
  }();
  return available;
#else
  __builtin_cpu_init();
  return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
#endif
}

// A string store writes whole lines without reading them first, as memset does. False if the run is
// too short for that to pay.
inline bool fill_long_run([[maybe_unused]] float value, [[maybe_unused]] float* to,
                          [[maybe_unused]] size_t length) {
#if defined(__GNUC__) && !defined(FUSEGEN_CHECKED_ARENA)
  if (length < 2048) return false;
  uint32_t bits;
  std::memcpy(&bits, &value, sizeof bits);
  __asm__ volatile("rep stosl" : "+D"(to), "+c"(length) : "a"(bits) : "memory");
  return true;
#else
  return false;
#endif
}

#define OP FUSEGEN_SIMD_INLINE

OP __m128i load_lane(const void* p) { return _mm_loadu_si128(static_cast<const __m128i*>(p)); }
OP Ints load(const void* p) { return _mm256_loadu_si256(static_cast<const Ints*>(p)); }
OP void store(void* p, Ints v) { _mm256_storeu_si256(static_cast<Ints*>(p), v); }
OP Ints broadcast_lane(const uint8_t* p) { return _mm256_broadcastsi128_si256(load_lane(p)); }

// Lane i from base + offset[i].
OP Ints load_lanes(const uint8_t* base, const uint32_t* offset) {
  const Ints low = _mm256_castsi128_si256(load_lane(base + offset[0]));
  return _mm256_inserti128_si256(low, load_lane(base + offset[1]), 1);
}

OP Ints broadcast_half_lane(const uint8_t* p) {
  int64_t bytes;
  std::memcpy(&bytes, p, sizeof bytes);
  return _mm256_set1_epi64x(bytes);
}

// Half lane i from base + offset[i]. Broadcasts and blends leave the shuffle port free.
OP Ints load_halves(const uint8_t* base, const uint32_t* offset) {
  const Ints low = _mm256_blend_epi32(broadcast_half_lane(base + offset[0]),
                                      broadcast_half_lane(base + offset[1]), 0xcc);
  const Ints high = _mm256_blend_epi32(broadcast_half_lane(base + offset[2]),
                                       broadcast_half_lane(base + offset[3]), 0xcc);
  return _mm256_blend_epi32(low, high, 0xf0);
}

// Does nothing. Without it GCC keeps two copies of a running sum, one for each type of element.
OP Ints running(Ints v) {
#if defined(__GNUC__) && !defined(__clang__)
  __asm__("" : "+x"(v));
#endif
  return v;
}

OP Ints zero() { return _mm256_setzero_si256(); }
OP Ints splat8(int x) { return _mm256_set1_epi8(static_cast<char>(x)); }
OP Ints splat16(int x) { return _mm256_set1_epi16(static_cast<short>(x)); }
OP Ints splat32(int x) { return _mm256_set1_epi32(x); }

// An index with its top bit set gives 0.
OP Ints shuffle(Ints v, Ints index) { return _mm256_shuffle_epi8(v, index); }
// Interleaves the low or the high halves of each lane:
//
//   zip32_low(a0 a1 a2 a3, b0 b1 b2 b3) = a0 b0 a1 b1      zip32_high = a2 b2 a3 b3
OP Ints zip8_low(Ints a, Ints b) { return _mm256_unpacklo_epi8(a, b); }
OP Ints zip8_high(Ints a, Ints b) { return _mm256_unpackhi_epi8(a, b); }
OP Ints zip16_low(Ints a, Ints b) { return _mm256_unpacklo_epi16(a, b); }
OP Ints zip16_high(Ints a, Ints b) { return _mm256_unpackhi_epi16(a, b); }
OP Ints zip32_low(Ints a, Ints b) { return _mm256_unpacklo_epi32(a, b); }
OP Ints zip32_high(Ints a, Ints b) { return _mm256_unpackhi_epi32(a, b); }
OP Ints zip64_low(Ints a, Ints b) { return _mm256_unpacklo_epi64(a, b); }
OP Ints zip64_high(Ints a, Ints b) { return _mm256_unpackhi_epi64(a, b); }

// The upper 16 bits of each 32, from a and b in turn.
OP Ints zip_high16(Ints a, Ints b) { return _mm256_blend_epi16(_mm256_srli_epi32(a, 16), b, 0xaa); }

// Saturating, to signed 16 bits and to unsigned 8.
OP Ints pack32(Ints a, Ints b) { return _mm256_packs_epi32(a, b); }
OP Ints pack16(Ints a, Ints b) { return _mm256_packus_epi16(a, b); }
// Across lanes: puts the result of packing consecutive vectors a and b in order. Digits are lanes.
//
//   pack(a, b)  a0 b0 | a1 b1  ->  a0 a1 | b0 b1
OP Ints order_packed(Ints v) { return _mm256_permute4x64_epi64(v, 0xd8); }
// The same after two rounds of packing:
//
//   a0 b0 c0 d0 | a1 b1 c1 d1  ->  a0 a1 b0 b1 | c0 c1 d0 d1
OP Ints order_packed_twice(Ints v) {
  return _mm256_permutevar8x32_epi32(v, _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7));
}
// Across lanes: stores the low and high results of a zip in order.
//
//   l0 | l1,  h0 | h1  ->  l0 h0 l1 h1
OP void store_zipped(void* p, Ints low, Ints high) {
  store(p, _mm256_permute2x128_si256(low, high, 0x20));
  store(static_cast<Ints*>(p) + 1, _mm256_permute2x128_si256(low, high, 0x31));
}
// Across lanes:
//
//   a0 | a1,  b0 | b1,  c0 | c1  ->  a0 b0 c0 a1 b1 c1
OP void store_by_lane(void* p, Ints a, Ints b, Ints c) {
  store(p, _mm256_permute2x128_si256(a, b, 0x20));
  store(static_cast<Ints*>(p) + 1, _mm256_blend_epi32(c, a, 0xf0));
  store(static_cast<Ints*>(p) + 2, _mm256_permute2x128_si256(b, c, 0x31));
}

OP Ints bit_and(Ints a, Ints b) { return _mm256_and_si256(a, b); }
OP Ints high_bytes(Ints v) { return _mm256_srli_epi16(v, 8); }
OP Ints bit_or(Ints a, Ints b) { return _mm256_or_si256(a, b); }
OP Ints add16(Ints a, Ints b) { return _mm256_add_epi16(a, b); }
OP Ints add32(Ints a, Ints b) { return _mm256_add_epi32(a, b); }
OP Ints subtract16(Ints a, Ints b) { return _mm256_sub_epi16(a, b); }
OP Ints subtract8_saturating(Ints a, Ints b) { return _mm256_subs_epu8(a, b); }
OP Ints multiply32(Ints a, Ints b) { return _mm256_mullo_epi32(a, b); }
// (a * b) >> 16, where b is not negative.
OP Ints multiply16_high(Ints a, Ints b) { return _mm256_mulhi_epi16(a, b); }
// (a * b + 2^14) >> 15, where b is not negative.
OP Ints multiply16_rounding(Ints a, Ints b) { return _mm256_mulhrs_epi16(a, b); }
// Multiplies, and adds adjacent pairs. For dot8 the weights are below 128 and the sum below 2^15.
OP Ints dot8(Ints pixels, Ints weights) { return _mm256_maddubs_epi16(pixels, weights); }
// Its weights may be negative, and the sum lies within 2^15 either way.
OP Ints dot8_signed(Ints pixels, Ints weights) { return dot8(pixels, weights); }
OP Ints dot16(Ints a, Ints b) { return _mm256_madd_epi16(a, b); }
OP Ints add_dot16(Ints sum, Ints a, Ints b) { return add32(sum, dot16(a, b)); }

template <int N>
OP Ints shift16_right(Ints v) {
  return _mm256_srai_epi16(v, N);
}
// Rounds half up.
template <int N>
OP Ints shift16_rounding(Ints v) {
  return _mm256_mulhrs_epi16(v, splat16(1 << (15 - N)));
}
template <int N>
OP Ints shift32_right(Ints v) {
  return _mm256_srai_epi32(v, N);
}
OP Ints shift32_right(Ints v, int n) { return _mm256_srav_epi32(v, splat32(n)); }

OP Floats splat(float x) { return _mm256_set1_ps(x); }
OP Floats to_floats(Ints v) { return _mm256_cvtepi32_ps(v); }
// Rounds half to even.
OP Ints to_ints(Floats v) { return _mm256_cvtps_epi32(v); }
OP Ints bits_of(Floats v) { return _mm256_castps_si256(v); }
OP Floats floats_of(Ints v) { return _mm256_castsi256_ps(v); }
OP Floats load_floats(const float* p) { return _mm256_loadu_ps(p); }
// From float16.
OP Floats load_floats(const uint16_t* p) { return _mm256_cvtph_ps(load_lane(p)); }
OP Floats load_floats(const uint8_t* p) {
  return to_floats(_mm256_cvtepu8_epi32(_mm_loadl_epi64(reinterpret_cast<const __m128i*>(p))));
}
// Broadcasts one float or float16.
OP Floats load_splat(const float* p) { return splat(*p); }
OP Floats load_splat(const uint16_t* p) {
  return _mm256_cvtph_ps(_mm_set1_epi16(static_cast<short>(*p)));
}
OP void store_floats(float* p, Floats v) { _mm256_storeu_ps(p, v); }
OP void store_floats(uint16_t* p, Floats v) {
  _mm_storeu_si128(reinterpret_cast<__m128i*>(p), _mm256_cvtps_ph(v, _MM_FROUND_TO_NEAREST_INT));
}

OP Floats add(Floats a, Floats b) { return _mm256_add_ps(a, b); }
OP Floats subtract(Floats a, Floats b) { return _mm256_sub_ps(a, b); }
OP Floats divide(Floats a, Floats b) { return _mm256_div_ps(a, b); }
OP Floats multiply_add(Floats a, Floats b, Floats c) { return _mm256_fmadd_ps(a, b, c); }
// NaN gives `low`.
OP Floats clamp(Floats v, Floats low, Floats high) {
  return _mm256_min_ps(_mm256_max_ps(v, low), high);
}
// max(v, 0), except that NaN and -0 stay.
OP Floats relu(Floats v) { return _mm256_max_ps(splat(0), v); }
// Never fused with an addition: see opaque().
OP Floats multiply(Floats a, Floats b) {
  Floats result = _mm256_mul_ps(a, b);
#if defined(__GNUC__) || defined(__clang__)
  __asm__("" : "+x"(result));
#endif
  return result;
}

#undef OP

}  // namespace simd
}  // namespace cpu
}  // namespace FUSEGEN_PRIVATE
}  // namespace fusegen

#endif
