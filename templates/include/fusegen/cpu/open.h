// Turns stages into row sources. `open(stage, columns, context)` gives those columns of its rows.
#ifndef FUSEGEN_CPU_OPEN_H_
#define FUSEGEN_CPU_OPEN_H_

#include "convert.h"
#include "load.h"
#include "resize_fixed.h"
#include "resize_float.h"
#include "warp.h"

namespace fusegen {
namespace {
namespace cpu {

template <class Stage>
using RowsOf = Rows<typename Stage::Value>;

template <Color C>
Rows<uint8_t>& open(const Load<C>& stage, Span columns, const Context& context) {
  Arena& arena = context.arena;
  const Source& source = stage.source;
  if constexpr (C == Color::kGray) {
    const int channels = pixel_bytes(source.format) == 1 ? 1 : 3;
    Rows<uint8_t>& rows = arena.make<PackedRows>(source, stage.size, columns, channels, context);
    return channels == 1 ? rows : arena.make<GrayRows>(rows, stage.size.width, context);
  } else {
    Rows<uint8_t>* bgr;
    if (stage.reads_chroma()) {
      bgr = &arena.make<YuvRows>(source, stage.size, columns, context);
    } else {
      bgr = &arena.make<PackedRows>(source, stage.size, columns, 3, context);
    }
    return C == Color::kBgr ? *bgr : arena.make<View<uint8_t>>(*bgr, 0, true);
  }
}

template <class In>
Rows<float>& open(const ToFloat<In>& stage, Span columns, const Context& context) {
  return float_rows(open(stage.in, columns, context), context);
}

template <class T>
Rows<T>& viewed(Rows<T>& rows, int top, bool swaps, const Context& context) {
  return context.arena.make<View<T>>(rows, top, swaps);
}

template <class In>
RowsOf<In>& open(const Swap<In>& stage, Span columns, const Context& context) {
  return viewed(open(stage.in, columns, context), 0, true, context);
}

template <class In>
RowsOf<In>& open(const Crop<In>& stage, Span columns, const Context& context) {
  const Span kept = {columns.begin + stage.left, columns.size};
  return viewed(open(stage.in, kept, context), stage.top, false, context);
}

// As `open`, but floats that were only just cast come as their bytes, which saves a pass.
template <class Stage>
auto& open_uncast(const Stage& stage, Span columns, const Context& context) {
  return open(stage, columns, context);
}

template <class In>
auto& open_uncast(const ToFloat<In>& stage, Span columns, const Context& context) {
  return open(stage.in, columns, context);
}

template <class In>
auto& open_uncast(const Swap<In>& stage, Span columns, const Context& context) {
  return viewed(open_uncast(stage.in, columns, context), 0, true, context);
}

template <Border B, class In>
RowsOf<In>& open(const Pad<B, In>& stage, Span columns, const Context& context) {
  using T = typename In::Value;
  const Size inner = stage.in.size;
  const Span rows = {stage.top, inner.height};
  if (stage.adds_nothing()) return open(stage.in, columns, context);
  if constexpr (B == Border::kConstant) {
    const int begin = maximum(columns.begin, stage.left);
    const Span shown = {begin - stage.left,
                        minimum(columns.end(), stage.left + inner.width) - begin};
    return context.arena.make<ConstantPadRows<T, In::kChannels>>(
        shown.size > 0 ? &open(stage.in, shown, context) : nullptr, begin - columns.begin, rows,
        columns.size, stage.fill, context);
  } else {
    return context.arena.make<RepeatingPadRows<T>>(open(stage.in, Span{0, inner.width}, context), B,
                                                   stage.left - columns.begin, rows, columns.size,
                                                   context);
  }
}

template <Scaling S, class In>
Rows<float>& open(const Normalize<S, In>& stage, Span columns, const Context& context) {
  return normalized_rows<S>(open_uncast(stage.in, columns, context), stage.norm, context);
}

template <Filter F>
Rows<uint8_t>& resized_bytes(Rows<uint8_t>& rows, const ResizeJob& job, const Context& context) {
  Arena& arena = context.arena;
  if constexpr (is_pillow(F)) {
    return arena.make<PillowRows<F>>(rows, job, context);
  } else if constexpr (F == Filter::kBicubic || F == Filter::kLanczos) {
    return arena.make<WideRows<wide_tap_count(F)>>(rows, job, context);
  } else {
    if constexpr (may_use(F, Method::kArea, false)) {
      const Method method = job.resampling.method;
      if (method == Method::kBlock) {
        const Block block = job.resampling.block();
        if (block.width * block.height <= NarrowSum::kMostWeight) {
          return arena.make<BlockRows<NarrowSum>>(rows, job, context);
        }
        return arena.make<BlockRows<WideSum>>(rows, job, context);
      }
      if (method == Method::kArea) {
        return arena.make<WeightedRows<uint8_t, uint8_t>>(rows, job, context);
      }
    }
    if (F == Filter::kNearest ||
        (F == Filter::kBilinear && PickedRows::equals_bilinear(job.resampling))) {
      return arena.make<PickedRows>(rows, job, context);
    }
    return arena.make<LinearRows>(rows, job, context);
  }
}

template <Filter F, class T>
Rows<float>& resized_floats(Rows<T>& rows, const ResizeJob& job, const Context& context) {
  static_assert(!is_pillow(F), "Pillow's filters take 8-bit images");
  Arena& arena = context.arena;
  if constexpr (F == Filter::kBicubic || F == Filter::kLanczos) {
    return arena.make<WideFloatRows<wide_tap_count(F)>>(float_rows(rows, context), job, context);
  } else {
    if (job.resampling.method == Method::kBlock) {
      return arena.make<FloatBlockRows>(float_rows(rows, context), job, context);
    }
    return arena.make<WeightedRows<T, float>>(rows, job, context);
  }
}

template <Filter F, class In>
RowsOf<In>& open(const Resize<F, In>& stage, Span columns, const Context& context) {
  if (stage.resampling.method == Method::kCopy) return open(stage.in, columns, context);
  const ResizeJob job(F, stage.resampling, columns);
  if constexpr (Resize<F, In>::kIsFloat) {
    return resized_floats<F>(open_uncast(stage.in, job.source, context), job, context);
  } else {
    return resized_bytes<F>(open(stage.in, job.source, context), job, context);
  }
}

template <Color C>
Rows<uint8_t>& open(const Warp<C>& stage, Span columns, const Context& context) {
  Rows<uint8_t>& source = open(stage.in, warp_source(stage, columns), context);
  return context.arena.make<WarpRows<C>>(source, stage, columns, context);
}

template <class In>
Rows<uint16_t>& open(const ToHalf<In>& stage, Span columns, const Context& context) {
  return half_rows(float_rows(open(stage.in, columns, context), context), context);
}

template <class In>
Rows<uint8_t>& open(const Quantize<In>& stage, Span columns, const Context& context) {
  Rows<float>& rows = float_rows(open(stage.in, columns, context), context);
  return quantized_rows(rows, stage.quantization, context);
}

}  // namespace cpu
}  // namespace
}  // namespace fusegen

#endif
