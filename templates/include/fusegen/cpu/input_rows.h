// The functions of factories.h that load, warp, and resize with at most two taps.
#ifndef FUSEGEN_CPU_INPUT_ROWS_H_
#define FUSEGEN_CPU_INPUT_ROWS_H_

#include "alpha.h"
#include "load.h"
#include "load_yuv.h"
#include "resize_fixed.h"
#include "warp.h"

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

FUSEGEN_COMMON Rows<uint8_t>& nearest_rows(Rows<uint8_t>& source, const ResizeJob& job,
                                           const Context& context) {
  return context.arena.make<NearestRows>(source, job, context);
}

FUSEGEN_COMMON Rows<uint8_t>& linear_rows(Rows<uint8_t>& source, const ResizeJob& job,
                                          const Context& context) {
  return context.arena.make<LinearRows>(source, job, context);
}

FUSEGEN_COMMON Rows<uint8_t>& warped_rows(const WarpJob& warp, Span columns,
                                          const Context& context) {
  const Span read = warp_source(warp, columns);
  Rows<uint8_t>& source = loaded_rows(warp.source, warp.from, read, warp.color, context);
  return context.arena.make<WarpRows>(source, warp, read, columns, context);
}

}  // namespace cpu
}  // namespace FUSEGEN_PRIVATE
}  // namespace fusegen

#endif
