// Turns stages into row sources. `instantiate(stage, columns, context)` returns the source of those
// columns of its rows. A stage with no overload here fails the compile.
#ifndef FUSEGEN_CPU_INSTANTIATE_H_
#define FUSEGEN_CPU_INSTANTIATE_H_

#include "../alpha.h"
#include "convert.h"
#include "deep_load.h"
#include "patches.h"
#include "scipy_warp.h"

#ifndef FUSEGEN_PREBUILT
#include "input_rows.h"
#include "output_rows.h"
#include "resamplers.h"
#endif

namespace fusegen {
namespace FUSEGEN_PRIVATE {
namespace cpu {

template <class Stage>
using RowsOf = Rows<typename Stage::Value>;

template <Color C>
Rows<uint8_t>& instantiate(const Load<C>& stage, Span columns, const Context& context) {
  static_assert(C != Color::kBgra, "four bands are deep");
  return loaded_rows(stage.source, stage.size, columns, C, context);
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

template <class In>
RowsOf<In>& instantiate(const Flip<In>& stage, Span columns, const Context& context) {
  if (stage.is_on) columns.begin = stage.size.width - columns.end();
  RowsOf<In>& rows = instantiate(stage.in, columns, context);
  return stage.is_on ? mirrored_rows(rows, context) : rows;
}

template <class In>
RowsOf<In>& instantiate(const Patches<In>& stage, Span columns, const Context& context) {
  RowsOf<In>& image = instantiate(stage.in, columns, context);
  return context.arena.make<PatchRows<typename In::Value>>(image, stage.patch, context);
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
      return normalized_rows(S, rows, norm, context);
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
  if constexpr (is_pillow(F)) {
    using Sum = std::conditional_t<is_torch_8_bit(F), TorchSum, PillowSum>;
    return PillowResize<Sum>::rows(rows, job, FilterAxisTaps<F>::factory(), context);
  } else if constexpr (F == Filter::kNearest) {
    return nearest_rows(rows, job, context);
  } else if constexpr (F == Filter::kBilinear) {
    // At odd whole ratios it lands on the centres of pixels.
    const auto is_odd = [](const Axis& axis) { return is_whole(axis) && axis.from / axis.to % 2; };
    const bool picks = is_odd(job.resampling.x) && is_odd(job.resampling.y);
    return picks ? nearest_rows(rows, job, context) : linear_rows(rows, job, context);
  } else {
    return ByteResize<F>::rows(rows, job, context);
  }
}

template <Filter F, class In>
RowsOf<In>& instantiate(const Resize<F, In>& stage, Span columns, const Context& context) {
  if (stage.resampling.method == Method::kCopy) return instantiate(stage.in, columns, context);
  const ResizeJob job(F, stage.resampling, columns);
  if constexpr (Resize<F, In>::kIsFloat) {
    return with_uncast(stage.in, job.source, context, [&](auto& rows) -> Rows<float>& {
      return FloatResize<F>::rows(rows, job, context);
    });
  } else {
    return resized_bytes<F>(instantiate(stage.in, job.source, context), job, context);
  }
}

template <Color C>
Rows<uint8_t>& instantiate(const Warp<C>& stage, Span columns, const Context& context) {
  WarpJob job = {stage.in.source, C, stage.in.size, stage.size, stage.to_source, {}};
  for (int c = 0; c < 3; ++c) job.fill.channel[c] = stage.fill.channel[c % Warp<C>::kChannels];
  return warped_rows(job, columns, context);
}

template <Color C>
Rows<uint8_t>& instantiate(const OverWhite<C>& stage, Span columns, const Context& context) {
  Rows<uint8_t>& color = instantiate(stage.in, columns, context);
  if (!stage.has_alpha) return color;
  return over_white_rows(color, stage.in.source, stage.size, columns, context);
}

template <class Function, class In>
Rows<typename Function::Result>& instantiate(const Map<Function, In>& stage, Span columns,
                                             const Context& context) {
  using Result = typename Function::Result;
  RowsOf<In>& rows = instantiate(stage.in, columns, context);
  if constexpr (kIsEncoding<Function>) {
    return encoded_rows(float_rows(rows, context), stage.function, context);
  } else {
    return converted<Result>(rows, context,
                             [function = stage.function](int, const auto* from, Result* to, int n) {
                               for (int x = 0; x < n; ++x) to[x] = function(from[x]);
                             });
  }
}

template <Luma Rule, int N, class In>
RowsOf<In>& instantiate(const ToGray<Rule, N, In>& stage, Span columns, const Context& context) {
  RowsOf<In>& rgb = instantiate(stage.in, columns, context);
  return context.arena.make<LumaRows<Rule, typename In::Value>>(rgb, N, context);
}

template <class In>
Rows<uint8_t>& instantiate(const ScipyWarp<In>& stage, Span columns, const Context& context) {
  Rows<uint8_t>& source = instantiate(stage.in, Span{0, stage.in.size.width}, context);
  return context.arena.make<ScipyWarpRows<In>>(source, stage, columns, context);
}

}  // namespace cpu
}  // namespace FUSEGEN_PRIVATE
}  // namespace fusegen

#endif
