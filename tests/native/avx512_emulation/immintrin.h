// Stands in for the compiler's header, so that the AVX-512 code runs on any processor. SIMDe
// emulates the intrinsics. Build with this folder first on the include path.
#ifndef TESTS_AVX512_EMULATION_IMMINTRIN_H_
#define TESTS_AVX512_EMULATION_IMMINTRIN_H_

#define SIMDE_NO_NATIVE
#define SIMDE_NO_INLINE
#define SIMDE_ENABLE_NATIVE_ALIASES
#include <simde/x86/avx512.h>
#include <simde/x86/f16c.h>
#include <simde/x86/fma.h>

#include <cmath>
#include <cstring>

// The code is compiled for the base instruction set, and its barriers name no register.
#define target(features)
#define __builtin_cpu_supports(feature) true
#define __asm__(...)
// Inlining the emulation would take most of a minute.
#define always_inline

using __mmask8 = simde__mmask8;
using __mmask16 = simde__mmask16;

// SIMDe 0.7 lacks these. The kernels set every bit of their masks.
template <class To, class From, class Function>
To each_of_16(const void* from, Function function) {
  From values[16];
  decltype(function(*values)) results[16];
  std::memcpy(values, from, sizeof values);
  for (int i = 0; i < 16; ++i) results[i] = function(values[i]);
  To to;
  std::memcpy(&to, results, sizeof to);
  return to;
}

inline __m512 emulated_cvtepi32_ps(int, __m512i v) {
  return each_of_16<__m512, int32_t>(&v, [](int32_t x) { return static_cast<float>(x); });
}
inline __m512i emulated_cvtepu8_epi32(int, __m128i v) {
  return each_of_16<__m512i, uint8_t>(&v, [](int32_t x) { return x; });
}
inline __m512i emulated_cvtps_epi32(int, __m512 v) {
  return each_of_16<__m512i, float>(&v, [](float x) { return int32_t(std::lrint(x)); });
}
inline __m256i emulated_cvtps_ph(int, __m512 v, int) {
  return each_of_16<__m256i, float>(&v, [](float x) { return static_cast<_Float16>(x); });
}
inline __m512 emulated_cvtph_ps(int, __m256i v) {
  return each_of_16<__m512, _Float16>(&v, [](_Float16 x) { return static_cast<float>(x); });
}
// Every count is the same.
inline __m512i emulated_srav_epi32(int, __m512i v, __m512i counts) {
  return each_of_16<__m512i, int32_t>(&v, [n = counts[0] & 31](int32_t x) { return x >> n; });
}
inline __m512i emulated_srai_epi32(int, __m512i v, int n) {
  return each_of_16<__m512i, int32_t>(&v, [n](int32_t x) { return x >> n; });
}
inline __m512i emulated_slli_epi32(int, __m512i v, int n) {
  return each_of_16<__m512i, uint32_t>(&v, [n](uint32_t x) { return x << n; });
}
// SIMDe rounds the product.
inline __m512 emulated_fmadd_ps(__m512 a, __m512 b, __m512 c) {
  for (int i = 0; i < 16; ++i) c[i] = std::fma(a[i], b[i], c[i]);
  return c;
}

#define _mm512_maskz_cvtepi32_ps emulated_cvtepi32_ps
#define _mm512_maskz_cvtepu8_epi32 emulated_cvtepu8_epi32
#define _mm512_maskz_cvtps_epi32 emulated_cvtps_epi32
#define _mm512_maskz_cvtps_ph emulated_cvtps_ph
#define _mm512_maskz_cvtph_ps emulated_cvtph_ps
#define _mm512_maskz_srav_epi32 emulated_srav_epi32
#define _mm512_maskz_srai_epi32 emulated_srai_epi32
#define _mm512_maskz_slli_epi32 emulated_slli_epi32
// Its alias has the wrong arguments.
#undef _mm512_madd_epi16
#define _mm512_madd_epi16 simde_mm512_madd_epi16
#undef _mm512_fmadd_ps
#define _mm512_fmadd_ps emulated_fmadd_ps

#endif
