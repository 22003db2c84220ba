// The functions of factories.h that normalise, encode and schedule.
#ifndef FUSEGEN_CPU_OUTPUT_ROWS_H_
#define FUSEGEN_CPU_OUTPUT_ROWS_H_

#include "normalize.h"
#include "schedule.h"
#include "stream.h"

namespace fusegen {
namespace FUSEGEN_PRIVATE {
namespace cpu {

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

FUSEGEN_COMMON Rows<uint16_t>& encoded_rows(Rows<float>& source, ToFloat16,
                                            const Context& context) {
  return converted<uint16_t>(source, context,
                             [isa = context.isa](int, const float* from, uint16_t* to, int n) {
                               FUSEGEN_CALL(isa, float16_row(from, to, n));
                             });
}

FUSEGEN_COMMON Rows<uint16_t>& encoded_rows(Rows<float>& source, ToBfloat16,
                                            const Context& context) {
  return converted<uint16_t>(source, context,
                             [isa = context.isa](int, const float* from, uint16_t* to, int n) {
                               FUSEGEN_CALL(isa, bfloat16_row(from, to, n));
                             });
}

FUSEGEN_COMMON Rows<uint8_t>& encoded_rows(Rows<float>& source, Quantization quantization,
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
