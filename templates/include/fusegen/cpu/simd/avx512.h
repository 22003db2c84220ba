// The vector operations of the row functions, in AVX-512 with VBMI and VNNI: Ice Lake, Zen 4 and
// later. A vector is four lanes. avx2.h says what each operation does.
//
// Many use the masked form with every bit set. It is the same instruction, but GCC 12 takes the
// plain form for a read of an uninitialised value.
#ifndef FUSEGEN_CPU_SIMD_AVX512_H_
#define FUSEGEN_CPU_SIMD_AVX512_H_

#include "avx2.h"

namespace fusegen {
namespace FUSEGEN_PRIVATE {
namespace cpu {
namespace avx512 {

constexpr int kLanes = 4;
constexpr const char* kName = "AVX-512";
using Ints = __m512i;
using Floats = __m512;

inline bool is_available() {
  return simd::is_available() && __builtin_cpu_supports("avx512bw") &&
         __builtin_cpu_supports("avx512vbmi") && __builtin_cpu_supports("avx512vnni");
}

constexpr __mmask8 kAll8 = 0xff;
constexpr __mmask16 kAll16 = 0xffff;

#define OP FUSEGEN_SIMD_INLINE

OP Ints load(const void* p) { return _mm512_loadu_si512(p); }
OP void store(void* p, Ints v) { _mm512_storeu_si512(p, v); }
OP Ints broadcast_lane(const uint8_t* p) {
  return _mm512_maskz_broadcast_i32x4(kAll16, simd::load_lane(p));
}

OP Ints load_lanes(const uint8_t* base, const uint32_t* offset) {
  Ints v = broadcast_lane(base + offset[0]);
  v = _mm512_mask_broadcast_i32x4(v, 0x00f0, simd::load_lane(base + offset[1]));
  v = _mm512_mask_broadcast_i32x4(v, 0x0f00, simd::load_lane(base + offset[2]));
  return _mm512_mask_broadcast_i32x4(v, 0xf000, simd::load_lane(base + offset[3]));
}

template <int Lane>
OP void store_lane(uint8_t* p, Ints v) {
  _mm_storeu_si128(reinterpret_cast<__m128i*>(p), _mm512_maskz_extracti32x4_epi32(0xf, v, Lane));
}

OP Ints running(Ints v) {
#ifndef __clang__
  __asm__("" : "+v"(v));
#endif
  return v;
}

OP Ints zero() { return _mm512_setzero_si512(); }
OP Ints splat8(int x) { return _mm512_set1_epi8(static_cast<char>(x)); }
OP Ints splat16(int x) { return _mm512_set1_epi16(static_cast<short>(x)); }
OP Ints splat32(int x) { return _mm512_set1_epi32(x); }

OP Ints shuffle(Ints v, Ints index) { return _mm512_shuffle_epi8(v, index); }
// Across lanes: replaces the chosen indices by the bytes of `low` and `high` that they name.
OP Ints permute_two(Ints indices, uint64_t chosen, Ints low, Ints high) {
  return _mm512_mask2_permutex2var_epi8(low, indices, chosen, high);
}
// Across lanes. Only the low six bits of an index count.
OP Ints permute(Ints indices, Ints v) { return _mm512_maskz_permutexvar_epi8(~0ull, indices, v); }
// The chosen bytes from b, and the others from a.
OP Ints blend(Ints a, uint64_t chosen, Ints b) { return _mm512_mask_mov_epi8(a, chosen, b); }
OP Ints zip8_low(Ints a, Ints b) { return _mm512_unpacklo_epi8(a, b); }
OP Ints zip8_high(Ints a, Ints b) { return _mm512_unpackhi_epi8(a, b); }
OP Ints zip16_low(Ints a, Ints b) { return _mm512_unpacklo_epi16(a, b); }
OP Ints zip16_high(Ints a, Ints b) { return _mm512_unpackhi_epi16(a, b); }
OP Ints zip32_low(Ints a, Ints b) { return _mm512_maskz_unpacklo_epi32(kAll16, a, b); }
OP Ints zip32_high(Ints a, Ints b) { return _mm512_maskz_unpackhi_epi32(kAll16, a, b); }
OP Ints zip64_low(Ints a, Ints b) { return _mm512_maskz_unpacklo_epi64(kAll8, a, b); }
OP Ints zip64_high(Ints a, Ints b) { return _mm512_maskz_unpackhi_epi64(kAll8, a, b); }

OP Ints zip_high16(Ints a, Ints b) {
  const uint8_t down[16] = {2, 3, 0, 0, 6, 7, 0, 0, 10, 11, 0, 0, 14, 15, 0, 0};
  return _mm512_mask_shuffle_epi8(b, 0x3333333333333333, a, broadcast_lane(down));
}

OP Ints pack32(Ints a, Ints b) { return _mm512_packs_epi32(a, b); }
OP Ints pack16(Ints a, Ints b) { return _mm512_packus_epi16(a, b); }
//   a0 b0 | a1 b1 | a2 b2 | a3 b3  ->  a0 a1 | a2 a3 | b0 b1 | b2 b3
OP Ints order_packed(Ints v) {
  return _mm512_maskz_permutexvar_epi64(kAll8, _mm512_setr_epi64(0, 2, 4, 6, 1, 3, 5, 7), v);
}
//   a0 b0 c0 d0 | .. | a3 b3 c3 d3  ->  a0 a1 a2 a3 | .. | d0 d1 d2 d3
OP Ints order_packed_twice(Ints v) {
  const Ints order = _mm512_setr_epi32(0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15);
  return _mm512_maskz_permutexvar_epi32(kAll16, order, v);
}

// Lanes of a, numbered 0 to 3, and of b, numbered 4 to 7.
OP Ints lanes_of(Ints a, Ints b, int i, int j, int k, int l) {
  const Ints halves =
      _mm512_setr_epi64(2 * i, 2 * i + 1, 2 * j, 2 * j + 1, 2 * k, 2 * k + 1, 2 * l, 2 * l + 1);
  return _mm512_permutex2var_epi64(a, halves, b);
}
//   l0 h0 l1 h1,  l2 h2 l3 h3
OP void store_zipped(void* p, Ints low, Ints high) {
  store(p, lanes_of(low, high, 0, 4, 1, 5));
  store(static_cast<Ints*>(p) + 1, lanes_of(low, high, 2, 6, 3, 7));
}
//   a0 b0 c0 a1,  b1 c1 a2 b2,  c2 a3 b3 c3
OP void store_by_lane(void* p, Ints a, Ints b, Ints c) {
  store(p, lanes_of(lanes_of(a, b, 0, 4, 0, 1), c, 0, 1, 4, 3));
  store(static_cast<Ints*>(p) + 1, lanes_of(lanes_of(a, b, 5, 0, 2, 6), c, 0, 5, 2, 3));
  store(static_cast<Ints*>(p) + 2, lanes_of(lanes_of(a, b, 0, 3, 7, 0), c, 6, 1, 2, 7));
}

OP Ints bit_and(Ints a, Ints b) { return _mm512_and_si512(a, b); }
OP Ints high_bytes(Ints v) { return _mm512_srli_epi16(v, 8); }
OP Ints bit_or(Ints a, Ints b) { return _mm512_or_si512(a, b); }
OP Ints add8(Ints a, Ints b) { return _mm512_add_epi8(a, b); }
OP Ints add16(Ints a, Ints b) { return _mm512_add_epi16(a, b); }
OP Ints add32(Ints a, Ints b) { return _mm512_add_epi32(a, b); }
OP Ints subtract32(Ints a, Ints b) { return _mm512_sub_epi32(a, b); }
OP Ints subtract16(Ints a, Ints b) { return _mm512_sub_epi16(a, b); }
OP Ints subtract8_saturating(Ints a, Ints b) { return _mm512_subs_epu8(a, b); }
OP Ints multiply32(Ints a, Ints b) { return _mm512_mullo_epi32(a, b); }
OP Ints multiply16_high(Ints a, Ints b) { return _mm512_mulhi_epi16(a, b); }
OP Ints multiply16_rounding(Ints a, Ints b) { return _mm512_mulhrs_epi16(a, b); }
OP Ints dot8(Ints pixels, Ints weights) { return _mm512_maddubs_epi16(pixels, weights); }
OP Ints dot8_signed(Ints pixels, Ints weights) { return dot8(pixels, weights); }
OP Ints dot16(Ints a, Ints b) { return _mm512_madd_epi16(a, b); }
OP Ints add_dot16(Ints sum, Ints a, Ints b) { return _mm512_dpwssd_epi32(sum, a, b); }
// Four products for each sum.
OP Ints add_dot8(Ints sum, Ints pixels, Ints weights) {
  return _mm512_dpbusd_epi32(sum, pixels, weights);
}

template <int N>
OP Ints shift16_right(Ints v) {
  return _mm512_srai_epi16(v, N);
}
template <int N>
OP Ints shift16_rounding(Ints v) {
  return _mm512_mulhrs_epi16(v, splat16(1 << (15 - N)));
}
template <int N>
OP Ints shift32_right(Ints v) {
  return _mm512_maskz_srai_epi32(kAll16, v, N);
}
template <int N>
OP Ints shift32_left(Ints v) {
  return _mm512_maskz_slli_epi32(kAll16, v, N);
}
OP Ints shift32_right(Ints v, int n) { return _mm512_maskz_srav_epi32(kAll16, v, splat32(n)); }

OP Floats splat(float x) { return _mm512_set1_ps(x); }
OP Floats to_floats(Ints v) { return _mm512_maskz_cvtepi32_ps(kAll16, v); }
OP Ints to_ints(Floats v) { return _mm512_maskz_cvtps_epi32(kAll16, v); }
OP Ints bits_of(Floats v) { return _mm512_castps_si512(v); }
OP Floats floats_of(Ints v) { return _mm512_castsi512_ps(v); }
OP Floats load_floats(const float* p) { return _mm512_loadu_ps(p); }
OP Floats load_floats(const uint16_t* p) { return _mm512_maskz_cvtph_ps(kAll16, simd::load(p)); }
OP Floats load_floats(const uint8_t* p) {
  return to_floats(_mm512_maskz_cvtepu8_epi32(kAll16, simd::load_lane(p)));
}
OP void store_floats(float* p, Floats v) { _mm512_storeu_ps(p, v); }
OP void store_floats(uint16_t* p, Floats v) {
  simd::store(p, _mm512_maskz_cvtps_ph(kAll16, v, _MM_FROUND_TO_NEAREST_INT));
}

OP Floats add(Floats a, Floats b) { return _mm512_add_ps(a, b); }
OP Floats subtract(Floats a, Floats b) { return _mm512_sub_ps(a, b); }
OP Floats divide(Floats a, Floats b) { return _mm512_div_ps(a, b); }
OP Floats multiply_add(Floats a, Floats b, Floats c) { return _mm512_fmadd_ps(a, b, c); }
OP Floats clamp(Floats v, Floats low, Floats high) {
  return _mm512_maskz_min_ps(kAll16, _mm512_maskz_max_ps(kAll16, v, low), high);
}
OP Floats multiply(Floats a, Floats b) {
  Floats result = _mm512_mul_ps(a, b);
  __asm__("" : "+v"(result));
  return result;
}

#undef OP

}  // namespace avx512
}  // namespace cpu
}  // namespace FUSEGEN_PRIVATE
}  // namespace fusegen

#endif
