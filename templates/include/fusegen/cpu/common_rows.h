// The functions of factories.h, which every pipeline may need.
#ifndef FUSEGEN_CPU_COMMON_ROWS_H_
#define FUSEGEN_CPU_COMMON_ROWS_H_

#include "alpha.h"
#include "load.h"
#include "load_yuv.h"
#include "normalize.h"
#include "schedule.h"
#include "stream.h"

namespace fusegen {
namespace FUSEGEN_PRIVATE {
namespace cpu {

FUSEGEN_COMMON Isa best_isa() {
  if (FUSEGEN_AVX512 && avx512::is_available()) return Isa::kAvx512;
  return FUSEGEN_SIMD && simd::is_available() ? Isa::kSimd : Isa::kPortable;
}

FUSEGEN_COMMON const char* name_of(Isa isa) { return FUSEGEN_CALL(isa, kName); }

FUSEGEN_COMMON Rows<uint8_t>& loaded_rows(const Source& source, Size size, Span columns,
                                          Color color, const Context& context) {
  Arena& arena = context.arena;
  if (color == Color::kGray) {
    Rows<uint8_t>& rows = stored_rows(source, size, columns, source.is_rgb ? 3 : 1, context);
    return source.is_rgb ? arena.make<GrayRows>(rows, size.width, context) : rows;
  }
  Rows<uint8_t>& bgr = source.is_yuv ? arena.make<YuvRows>(source, size, columns, context)
                                     : stored_rows(source, size, columns, 3, context);
  return viewed(bgr, 0, color == Color::kRgb, context);
}

FUSEGEN_COMMON Rows<uint8_t>& over_white_rows(Rows<uint8_t>& color, const Source& source, Size size,
                                              Span columns, const Context& context) {
  return context.arena.make<OverWhiteRows>(color, source, size, columns, context);
}

FUSEGEN_COMMON Rows<uint8_t>& mirrored_rows(Rows<uint8_t>& source, const Context& context) {
  return context.arena.make<MirroredRows>(source, source.width, context);
}

FUSEGEN_COMMON Rows<float>& normalized_rows(Scaling scaling, Rows<uint8_t>& source,
                                            const Norm* norm, const Context& context) {
  return scaling == Scaling::kDivide ? normalized_as<Scaling::kDivide>(source, norm, context)
                                     : normalized_as<Scaling::kMultiply>(source, norm, context);
}

FUSEGEN_COMMON Rows<float>& normalized_rows(Scaling scaling, Rows<float>& source, const Norm* norm,
                                            const Context& context) {
  return scaling == Scaling::kDivide ? normalized_as<Scaling::kDivide>(source, norm, context)
                                     : normalized_as<Scaling::kMultiply>(source, norm, context);
}

FUSEGEN_COMMON Rows<uint16_t>& float16_rows(Rows<float>& source, const Context& context) {
  return converted<uint16_t>(source, context,
                             [isa = context.isa](int, const float* from, uint16_t* to, int n) {
                               FUSEGEN_CALL(isa, float16_row(from, to, n));
                             });
}

FUSEGEN_COMMON Rows<uint16_t>& bfloat16_rows(Rows<float>& source, const Context& context) {
  return converted<uint16_t>(source, context,
                             [isa = context.isa](int, const float* from, uint16_t* to, int n) {
                               FUSEGEN_CALL(isa, bfloat16_row(from, to, n));
                             });
}

FUSEGEN_COMMON Rows<uint8_t>& quantized_rows(Rows<float>& source, Quantization quantization,
                                             const Context& context) {
  const Isa isa = context.isa;
  return converted<uint8_t>(source, context, [=](int, const float* from, uint8_t* to, int n) {
    FUSEGEN_CALL(isa, quantize_row(from, quantization, to, n));
  });
}

FUSEGEN_COMMON void fill_floats(Isa isa, float value, float* to, ptrdiff_t pitch, int runs,
                                size_t length) {
  FUSEGEN_CALL(isa, fill_runs(value, to, pitch, runs, length));
}

FUSEGEN_COMMON void interleave_row(Isa isa, Row<const uint8_t> from, uint8_t* pixels, int n) {
  FUSEGEN_CALL(isa, interleave(from, pixels, n));
}

FUSEGEN_COMMON void interleave_row(Isa isa, Row<const uint16_t> from, uint16_t* pixels, int n) {
  FUSEGEN_CALL(isa, interleave(from, pixels, n));
}

FUSEGEN_COMMON void interleave_row(Isa isa, Row<const float> from, float* pixels, int n) {
  FUSEGEN_CALL(isa, interleave(from, pixels, n));
}

FUSEGEN_COMMON size_t scratch_bytes(const Pieces& pieces, const fusegen_options& options) {
  return Schedule(pieces, options).scratch_bytes();
}

FUSEGEN_COMMON fusegen_status write_pieces(const Pieces& pieces, const fusegen_options& options) {
  return Schedule(pieces, options).run();
}

FUSEGEN_COMMON fusegen_parallel_for builtin_pool() { return builtin_parallel_for; }

}  // namespace cpu
}  // namespace FUSEGEN_PRIVATE
}  // namespace fusegen

#endif
