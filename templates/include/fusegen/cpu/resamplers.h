// The structs of factories.h: each filter's choice of a row source.
#ifndef FUSEGEN_CPU_RESAMPLERS_H_
#define FUSEGEN_CPU_RESAMPLERS_H_

#include "convert.h"
#include "resize_aliased.h"
#include "resize_fixed.h"
#include "resize_float.h"
#include "resize_pillow.h"
#include "resize_torch.h"

namespace fusegen {
namespace FUSEGEN_PRIVATE {
namespace cpu {

template <class Sum>
Rows<uint8_t>& PillowResize<Sum>::rows(Rows<uint8_t>& rows, const ResizeJob& job,
                                       const TapFactory& taps, const Context& context) {
  // Deinterleave once, not for each pair of taps. That is quicker where one lane of a plane holds
  // the taps of eight columns.
  const bool is_planar = context.isa == Isa::kSimd && job.resampling.x.scale <= 1.85;
  Rows<uint8_t>& source = is_planar ? planar(rows, context) : rows;
  return context.arena.make<PillowRows<Sum>>(source, job, taps, context);
}

template <Filter F>
using TorchRows = std::conditional_t<is_aliased_float(F), AliasedFloatRows<F>, TorchFloatRows<F>>;

template <Filter F>
Rows<uint8_t>& ByteResize<F>::rows(Rows<uint8_t>& rows, const ResizeJob& job,
                                   const Context& context) {
  Arena& arena = context.arena;
  if constexpr (is_torch_float(F) || is_aliased_float(F)) {
    Rows<float>& exact = arena.make<TorchRows<F>>(float_rows(rows, context), job, context);
    return converted<uint8_t>(exact, context,
                              [isa = context.isa](int, const float* from, uint8_t* to, int n) {
                                FUSEGEN_CALL(isa, round_row(from, to, n));
                              });
  } else if constexpr (F == Filter::kBicubic || F == Filter::kLanczos) {
    return arena.make<MultiTapRows<tap_count(F)>>(rows, job, context);
  } else {
    static_assert(may_use(F, Method::kArea, false), "unhandled filter");
    const Method method = job.resampling.method;
    if (method == Method::kLinear) return linear_rows(rows, job, context);
    if (method == Method::kArea)
      return arena.make<WeightedRows<uint8_t, uint8_t>>(rows, job, context);
    const Block block = job.resampling.block();
    if (block.width * block.height <= Int16Sum::kMaxWeight)
      return arena.make<BlockRows<Int16Sum>>(rows, job, context);
    return arena.make<BlockRows<Int32Sum>>(rows, job, context);
  }
}

template <Filter F, class T>
Rows<float>& resized_floats(Rows<T>& rows, const ResizeJob& job, const Context& context) {
  static_assert(!is_pillow(F), "Pillow's filters take 8-bit images");
  Arena& arena = context.arena;
  if constexpr (is_torch_float(F) || is_aliased_float(F)) {
    return arena.make<TorchRows<F>>(float_rows(rows, context), job, context);
  } else if constexpr (F == Filter::kBicubic || F == Filter::kLanczos) {
    return arena.make<FloatMultiTapRows<tap_count(F)>>(float_rows(rows, context), job, context);
  } else {
    static_assert(F == Filter::kNearest || may_use(F, Method::kLinear, true), "unhandled filter");
    if (job.resampling.method == Method::kBlock) {
      return arena.make<FloatBlockRows>(float_rows(rows, context), job, context);
    }
    return arena.make<WeightedRows<T, float>>(rows, job, context);
  }
}

template <Filter F>
Rows<float>& FloatResize<F>::rows(Rows<uint8_t>& source, const ResizeJob& job,
                                  const Context& context) {
  return resized_floats<F>(source, job, context);
}

template <Filter F>
Rows<float>& FloatResize<F>::rows(Rows<float>& source, const ResizeJob& job,
                                  const Context& context) {
  return resized_floats<F>(source, job, context);
}

}  // namespace cpu
}  // namespace FUSEGEN_PRIVATE
}  // namespace fusegen

#endif
