// The vector operations of the row functions, in AArch64 NEON. avx2.h says what each one does.
#ifndef FUSEGEN_CPU_SIMD_NEON_H_
#define FUSEGEN_CPU_SIMD_NEON_H_

#include <arm_neon.h>

#include <cstring>

#include "../../arithmetic.h"

#define FUSEGEN_SIMD_FUNCTION inline
#define FUSEGEN_SIMD_INLINE inline __attribute__((always_inline))

namespace fusegen {
namespace FUSEGEN_PRIVATE {
namespace cpu {
namespace simd {

constexpr int kLanes = 1;
constexpr const char* kName = "NEON";
using Ints = uint8x16_t;
using Floats = float32x4_t;

inline bool is_available() { return true; }

inline bool fill_long_run(float, float*, size_t) { return false; }

#define OP FUSEGEN_SIMD_INLINE

OP int16x8_t as16(Ints v) { return vreinterpretq_s16_u8(v); }
OP int32x4_t as32(Ints v) { return vreinterpretq_s32_u8(v); }
OP int64x2_t as64(Ints v) { return vreinterpretq_s64_u8(v); }
OP Ints bits_of(int16x8_t v) { return vreinterpretq_u8_s16(v); }
OP Ints bits_of(uint16x8_t v) { return vreinterpretq_u8_u16(v); }
OP Ints bits_of(int32x4_t v) { return vreinterpretq_u8_s32(v); }
OP Ints bits_of(uint32x4_t v) { return vreinterpretq_u8_u32(v); }
OP Ints bits_of(int64x2_t v) { return vreinterpretq_u8_s64(v); }
OP Ints bits_of(Floats v) { return vreinterpretq_u8_f32(v); }

OP Ints load(const void* p) { return vld1q_u8(static_cast<const uint8_t*>(p)); }
OP void store(void* p, Ints v) { vst1q_u8(static_cast<uint8_t*>(p), v); }
OP Ints broadcast_lane(const uint8_t* p) { return load(p); }
OP Ints load_lanes(const uint8_t* base, const uint32_t* offset) { return load(base + offset[0]); }
OP Ints load_halves(const uint8_t* base, const uint32_t* offset) {
  return vcombine_u8(vld1_u8(base + offset[0]), vld1_u8(base + offset[1]));
}

OP Ints running(Ints v) { return v; }

OP Ints zero() { return vdupq_n_u8(0); }
OP Ints splat8(int x) { return vdupq_n_u8(static_cast<uint8_t>(x)); }
OP Ints splat16(int x) { return bits_of(vdupq_n_s16(static_cast<int16_t>(x))); }
OP Ints splat32(int x) { return bits_of(vdupq_n_s32(x)); }

OP Ints shuffle(Ints v, Ints index) { return vqtbl1q_u8(v, index); }
OP Ints zip8_low(Ints a, Ints b) { return vzip1q_u8(a, b); }
OP Ints zip8_high(Ints a, Ints b) { return vzip2q_u8(a, b); }
OP Ints zip16_low(Ints a, Ints b) { return bits_of(vzip1q_s16(as16(a), as16(b))); }
OP Ints zip16_high(Ints a, Ints b) { return bits_of(vzip2q_s16(as16(a), as16(b))); }
OP Ints zip32_low(Ints a, Ints b) { return bits_of(vzip1q_s32(as32(a), as32(b))); }
OP Ints zip32_high(Ints a, Ints b) { return bits_of(vzip2q_s32(as32(a), as32(b))); }
OP Ints zip64_low(Ints a, Ints b) { return bits_of(vzip1q_s64(as64(a), as64(b))); }
OP Ints zip64_high(Ints a, Ints b) { return bits_of(vzip2q_s64(as64(a), as64(b))); }

OP Ints zip_high16(Ints a, Ints b) { return bits_of(vtrn2q_s16(as16(a), as16(b))); }

OP Ints pack32(Ints a, Ints b) { return bits_of(vqmovn_high_s32(vqmovn_s32(as32(a)), as32(b))); }
OP Ints pack16(Ints a, Ints b) { return vqmovun_high_s16(vqmovun_s16(as16(a)), as16(b)); }
OP Ints order_packed(Ints v) { return v; }
OP Ints order_packed_twice(Ints v) { return v; }
OP void store_zipped(void* p, Ints low, Ints high) {
  store(p, low);
  store(static_cast<uint8_t*>(p) + 16, high);
}
OP void store_by_lane(void* p, Ints a, Ints b, Ints c) {
  store_zipped(p, a, b);
  store(static_cast<uint8_t*>(p) + 32, c);
}

OP Ints bit_and(Ints a, Ints b) { return vandq_u8(a, b); }
OP Ints high_bytes(Ints v) { return bits_of(vshrq_n_u16(vreinterpretq_u16_u8(v), 8)); }
OP Ints bit_or(Ints a, Ints b) { return vorrq_u8(a, b); }
// Unsigned, because GCC takes an overflow of the signed forms for undefined behaviour.
OP Ints add16(Ints a, Ints b) {
  return bits_of(vaddq_u16(vreinterpretq_u16_u8(a), vreinterpretq_u16_u8(b)));
}
OP Ints add32(Ints a, Ints b) {
  return bits_of(vaddq_u32(vreinterpretq_u32_u8(a), vreinterpretq_u32_u8(b)));
}
OP Ints subtract16(Ints a, Ints b) {
  return bits_of(vsubq_u16(vreinterpretq_u16_u8(a), vreinterpretq_u16_u8(b)));
}
OP Ints subtract8_saturating(Ints a, Ints b) { return vqsubq_u8(a, b); }
OP Ints multiply32(Ints a, Ints b) {
  return bits_of(vmulq_u32(vreinterpretq_u32_u8(a), vreinterpretq_u32_u8(b)));
}
OP Ints multiply16_high(Ints a, Ints b) {
  return bits_of(vshrq_n_s16(vqdmulhq_s16(as16(a), as16(b)), 1));
}
OP Ints multiply16_rounding(Ints a, Ints b) { return bits_of(vqrdmulhq_s16(as16(a), as16(b))); }
OP Ints dot8(Ints pixels, Ints weights) {
  const uint16x8_t low = vmull_u8(vget_low_u8(pixels), vget_low_u8(weights));
  return bits_of(vpaddq_u16(low, vmull_high_u8(pixels, weights)));
}
OP Ints dot8_signed(Ints pixels, Ints weights) {
  const uint16x8_t both = vreinterpretq_u16_u8(pixels);
  const uint16x8_t even = vreinterpretq_u16_s16(vmovl_s8(vmovn_s16(as16(weights))));
  const uint16x8_t odd = vreinterpretq_u16_s16(vshrq_n_s16(as16(weights), 8));
  return bits_of(
      vmlaq_u16(vmulq_u16(vandq_u16(both, vdupq_n_u16(255)), even), vshrq_n_u16(both, 8), odd));
}
OP Ints dot16(Ints a, Ints b) {
  const int32x4_t low = vmull_s16(vget_low_s16(as16(a)), vget_low_s16(as16(b)));
  return bits_of(vpaddq_s32(low, vmull_high_s16(as16(a), as16(b))));
}
OP Ints add_dot16(Ints sum, Ints a, Ints b) { return add32(sum, dot16(a, b)); }

template <int N>
OP Ints shift16_right(Ints v) {
  return bits_of(vshrq_n_s16(as16(v), N));
}
template <int N>
OP Ints shift16_rounding(Ints v) {
  return bits_of(vrshrq_n_s16(as16(v), N));
}
template <int N>
OP Ints shift32_right(Ints v) {
  return bits_of(vshrq_n_s32(as32(v), N));
}
OP Ints shift32_right(Ints v, int n) { return bits_of(vshlq_s32(as32(v), vdupq_n_s32(-n))); }

OP Floats splat(float x) { return vdupq_n_f32(x); }
OP Floats to_floats(Ints v) { return vcvtq_f32_s32(as32(v)); }
OP Ints to_ints(Floats v) { return bits_of(vcvtnq_s32_f32(v)); }
OP Floats floats_of(Ints v) { return vreinterpretq_f32_u8(v); }
OP Floats load_floats(const float* p) { return vld1q_f32(p); }
OP Floats load_floats(const uint16_t* p) { return vcvt_f32_f16(vreinterpret_f16_u16(vld1_u16(p))); }
OP Floats load_floats(const uint8_t* p) {
  return vcvtq_f32_u32(vmovl_u16(vget_low_u16(vmovl_u8(vld1_u8(p)))));
}
OP Floats load_splat(const float* p) { return splat(*p); }
OP Floats load_splat(const uint16_t* p) {
  return vcvt_f32_f16(vreinterpret_f16_u16(vdup_n_u16(*p)));
}
OP void store_floats(float* p, Floats v) { vst1q_f32(p, v); }
OP void store_floats(uint16_t* p, Floats v) { vst1_u16(p, vreinterpret_u16_f16(vcvt_f16_f32(v))); }

OP Floats add(Floats a, Floats b) { return vaddq_f32(a, b); }
OP Floats subtract(Floats a, Floats b) { return vsubq_f32(a, b); }
OP Floats divide(Floats a, Floats b) { return vdivq_f32(a, b); }
OP Floats multiply_add(Floats a, Floats b, Floats c) { return vfmaq_f32(c, a, b); }
OP Floats clamp(Floats v, Floats low, Floats high) { return vminq_f32(vmaxnmq_f32(v, low), high); }
OP Floats relu(Floats v) { return vbslq_f32(vcltzq_f32(v), splat(0), v); }
OP Floats multiply(Floats a, Floats b) { return opaque(vmulq_f32(a, b)); }

#undef OP

}  // namespace simd
}  // namespace cpu
}  // namespace FUSEGEN_PRIVATE
}  // namespace fusegen

#endif
