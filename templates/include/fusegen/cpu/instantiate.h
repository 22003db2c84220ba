// Turns stages into row sources. `instantiate(stage, columns, context)` returns the source of those
// columns of its rows. A stage with no overload here fails the compile.
#ifndef FUSEGEN_CPU_INSTANTIATE_H_
#define FUSEGEN_CPU_INSTANTIATE_H_

#include "convert.h"
#include "library_rows.h"
#include "load.h"
#include "load_yuv.h"
#include "resize_fixed.h"
#include "resize_float.h"
#include "resize_pillow.h"
#include "resize_torch.h"
#include "warp.h"

namespace fusegen {
namespace {
namespace cpu {

template <class Stage>
using RowsOf = Rows<typename Stage::Value>;

template <class T>
Rows<T>& viewed(Rows<T>& rows, int top, bool swaps, const Context& context) {
  if (top == 0 && !swaps) return rows;
  Rows<T>& view = context.arena.make<View<T>>(rows, top, swaps);
  if (rows.reversed) view.reversed = &context.arena.make<View<T>>(*rows.reversed, top, swaps);
  return view;
}

template <Color C>
Rows<uint8_t>& instantiate(const Load<C>& stage, Span columns, const Context& context) {
  Arena& arena = context.arena;
  const Source& source = stage.source;
  if constexpr (C == Color::kGray) {
    Rows<uint8_t>& rows = stored_rows(source, stage.size, columns, source.is_rgb ? 3 : 1, context);
    return source.is_rgb ? arena.make<GrayRows>(rows, stage.size.width, context) : rows;
  } else {
    static_assert(C == Color::kBgr || C == Color::kRgb, "unhandled colour");
    Rows<uint8_t>& bgr = source.is_yuv ? arena.make<YuvRows>(source, stage.size, columns, context)
                                       : stored_rows(source, stage.size, columns, 3, context);
    return C == Color::kBgr ? bgr : viewed(bgr, 0, true, context);
  }
}

template <class In>
RowsOf<In>& instantiate(const Swap<In>& stage, Span columns, const Context& context) {
  return viewed(instantiate(stage.in, columns, context), 0, true, context);
}

template <class In>
RowsOf<In>& instantiate(const Crop<In>& stage, Span columns, const Context& context) {
  const Span kept = {columns.begin + stage.left, columns.size};
  return viewed(instantiate(stage.in, kept, context), stage.top, false, context);
}

// Returns use(rows), where the rows are the stage's, or if it is only a cast to float, the bytes
// before the cast. The caller folds the cast into its own pass.
template <class Stage, class Use>
Rows<float>& with_uncast(const Stage& stage, Span columns, const Context& context, const Use& use) {
  return use(instantiate(stage, columns, context));
}

template <class In, class Use>
Rows<float>& with_uncast(const ToFloat<In>& stage, Span columns, const Context& context,
                         const Use& use) {
  return use(instantiate(stage.in, columns, context));
}

template <Color C, class Use>
Rows<float>& with_uncast(const ToFloat<DeepLoad<C>>& stage, Span columns, const Context& context,
                         const Use& use) {
  if constexpr (C != Color::kBgra) {
    if (!stage.in.is_deep()) return use(instantiate(stage.in, columns, context));
  }
  Rows<float>& rows = context.arena.make<DeepRows<C>>(stage.in, columns, context);
  return use(rows);
}

template <class In, class Use>
Rows<float>& with_uncast(const Swap<In>& stage, Span columns, const Context& context,
                         const Use& use) {
  return with_uncast(stage.in, columns, context, [&](auto& rows) -> Rows<float>& {
    return use(viewed(rows, 0, true, context));
  });
}

template <class In>
Rows<float>& instantiate(const ToFloat<In>& stage, Span columns, const Context& context) {
  return with_uncast(stage, columns, context,
                     [&](auto& rows) -> Rows<float>& { return float_rows(rows, context); });
}

// `content(columns)` gives those columns of what lies inside the border.
template <class T, int N, class In, class Content>
Rows<T>& padded(const Pad<Border::kConstant, In>& stage, Pixel<T, N> fill, Span columns,
                const Context& context, const Content& content) {
  if (stage.is_identity()) return content(columns);
  const Size inner = stage.in.size;
  const int begin = maximum(columns.begin, stage.left);
  const Span shown = {begin - stage.left, minimum(columns.end(), stage.left + inner.width) - begin};
  return context.arena.make<ConstantPadRows<T, N>>(
      shown.size > 0 ? &content(shown) : nullptr, begin - columns.begin,
      Span{stage.top, inner.height}, columns.size, fill, context);
}

template <Border B, class In>
RowsOf<In>& instantiate(const Pad<B, In>& stage, Span columns, const Context& context) {
  const auto content = [&](Span shown) -> auto& { return instantiate(stage.in, shown, context); };
  if constexpr (B == Border::kConstant) {
    return padded(stage, stage.fill, columns, context, content);
  } else {
    const Size inner = stage.in.size;
    if (stage.is_identity()) return content(columns);
    return context.arena.make<RepeatingPadRows<typename In::Value>>(
        content(Span{0, inner.width}), B, stage.left - columns.begin, Span{stage.top, inner.height},
        columns.size, context);
  }
}

// Normalises a stage. That commutes with swaps, crops and constant pads, so it moves up to the
// resampler before them, whose last pass may do it, and a border is only filled.
template <Scaling S>
struct Normalizer {
  const Norm* norm;
  const Context& context;

  template <class Stage>
  Rows<float>& operator()(const Stage& stage, Span columns) const {
    return with_uncast(stage, columns, context, [&](auto& rows) -> Rows<float>& {
      return normalized_rows<S>(rows, norm, context);
    });
  }

  // Only a load can be deep, and nothing comes before that.
  template <class In, class = decltype(In::in)>
  Rows<float>& operator()(const ToFloat<In>& stage, Span columns) const {
    return (*this)(stage.in, columns);
  }

  template <class In>
  Rows<float>& operator()(const Swap<In>& stage, Span columns) const {
    Norm swapped[In::kChannels];
    for (int c = 0; c < In::kChannels; ++c) swapped[c] = norm[In::kChannels - 1 - c];
    return viewed(Normalizer{swapped, context}(stage.in, columns), 0, true, context);
  }

  template <class In>
  Rows<float>& operator()(const Crop<In>& stage, Span columns) const {
    const Span kept = {columns.begin + stage.left, columns.size};
    return viewed((*this)(stage.in, kept), stage.top, false, context);
  }

  template <class In>
  Rows<float>& operator()(const Pad<Border::kConstant, In>& stage, Span columns) const {
    Pixel<float, In::kChannels> fill;
    for (int c = 0; c < In::kChannels; ++c) {
      fill.channel[c] = normalized<S>(stage.fill.channel[c], norm[c]);
    }
    return padded(stage, fill, columns, context,
                  [&](Span shown) -> auto& { return (*this)(stage.in, shown); });
  }
};

template <Scaling S, class In>
Rows<float>& instantiate(const Normalize<S, In>& stage, Span columns, const Context& context) {
  return Normalizer<S>{stage.norm, context}(stage.in, columns);
}

template <Filter F>
Rows<uint8_t>& resized_bytes(Rows<uint8_t>& rows, const ResizeJob& job, const Context& context) {
  Arena& arena = context.arena;
  if constexpr (is_torch_float(F)) {
    Rows<float>& exact = arena.make<TorchFloatRows<F>>(float_rows(rows, context), job, context);
    return converted<uint8_t>(exact, context,
                              [isa = context.isa](int, const float* from, uint8_t* to, int n) {
                                FUSEGEN_CALL(isa, round_row(from, to, n));
                              });
  } else if constexpr (is_pillow(F)) {
    // Each pair of taps would sort the channels again. Sorting them once is quicker where a lane of
    // a plane holds the taps of eight columns.
    const bool sorts_first = context.isa == Isa::kSimd && job.resampling.x.scale <= 1.85;
    return arena.make<PillowRows<F>>(sorts_first ? planar(rows, context) : rows, job, context);
  } else if constexpr (F == Filter::kBicubic || F == Filter::kLanczos) {
    return arena.make<MultiTapRows<tap_count(F)>>(rows, job, context);
  } else {
    static_assert(F == Filter::kNearest || may_use(F, Method::kLinear, false), "unhandled filter");
    if constexpr (may_use(F, Method::kArea, false)) {
      const Method method = job.resampling.method;
      if (method == Method::kBlock) {
        const Block block = job.resampling.block();
        if (block.width * block.height <= Int16Sum::kMaxWeight) {
          return arena.make<BlockRows<Int16Sum>>(rows, job, context);
        }
        return arena.make<BlockRows<Int32Sum>>(rows, job, context);
      }
      if (method == Method::kArea) {
        return arena.make<WeightedRows<uint8_t, uint8_t>>(rows, job, context);
      }
    }
    if (F == Filter::kNearest ||
        (F == Filter::kBilinear && NearestRows::equals_bilinear(job.resampling))) {
      return arena.make<NearestRows>(rows, job, context);
    }
    return arena.make<LinearRows>(rows, job, context);
  }
}

template <Filter F, class T>
Rows<float>& resized_floats(Rows<T>& rows, const ResizeJob& job, const Context& context) {
  static_assert(!is_pillow(F), "Pillow's filters take 8-bit images");
  Arena& arena = context.arena;
  if constexpr (is_torch_float(F)) {
    return arena.make<TorchFloatRows<F>>(float_rows(rows, context), job, context);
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

template <Filter F, class In>
RowsOf<In>& instantiate(const Resize<F, In>& stage, Span columns, const Context& context) {
  if (stage.resampling.method == Method::kCopy) return instantiate(stage.in, columns, context);
  const ResizeJob job(F, stage.resampling, columns);
  if constexpr (Resize<F, In>::kIsFloat) {
    return with_uncast(stage.in, job.source, context, [&](auto& rows) -> Rows<float>& {
      return resized_floats<F>(rows, job, context);
    });
  } else {
    return resized_bytes<F>(instantiate(stage.in, job.source, context), job, context);
  }
}

template <Color C>
Rows<uint8_t>& instantiate(const Warp<C>& stage, Span columns, const Context& context) {
  Rows<uint8_t>& source = instantiate(stage.in, warp_source(stage, columns), context);
  return context.arena.make<WarpRows<C>>(source, stage, columns, context);
}

template <Color C>
Rows<uint8_t>& instantiate(const OverWhite<C>& stage, Span columns, const Context& context) {
  Rows<uint8_t>& color = instantiate(stage.in, columns, context);
  if (!stage.has_alpha) return color;
  return context.arena.make<OverWhiteRows>(color, stage.in.source, stage.size, columns, context);
}

template <class In>
Rows<float>& instantiate(const WideScale<In>& stage, Span columns, const Context& context) {
  return converted<float>(
      instantiate(stage.in, columns, context), context,
      [factor = stage.factor](int, const typename In::Value* from, float* to, int n) {
        for (int x = 0; x < n; ++x) to[x] = static_cast<float>(from[x] * factor);
      });
}

template <class In>
Rows<uint8_t>& instantiate(const ScipyWarp<In>& stage, Span columns, const Context& context) {
  Rows<uint8_t>& source = instantiate(stage.in, Span{0, stage.in.size.width}, context);
  return context.arena.make<ScipyWarpRows<In>>(source, stage, columns, context);
}

template <class In>
Rows<uint16_t>& instantiate(const ToHalf<In>& stage, Span columns, const Context& context) {
  return float16_rows(float_rows(instantiate(stage.in, columns, context), context), context);
}

template <class In>
Rows<uint8_t>& instantiate(const Quantize<In>& stage, Span columns, const Context& context) {
  Rows<float>& rows = float_rows(instantiate(stage.in, columns, context), context);
  return quantized_rows(rows, stage.quantization, context);
}

}  // namespace cpu
}  // namespace
}  // namespace fusegen

#endif
