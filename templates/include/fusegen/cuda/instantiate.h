// Turns stages into samplers. `instantiate(stage, inputs, use)` calls use(sampler). The format and
// the resize method choose the sampler's type, so they are tested once a thread and not once a
// pixel. A stage with no overload here fails the compile.
#ifndef FUSEGEN_CUDA_INSTANTIATE_H_
#define FUSEGEN_CUDA_INSTANTIATE_H_

#include "../pointwise.h"
#include "float_samplers.h"
#include "resamplers.h"

namespace fusegen {
namespace {
namespace cuda {

// The pointers of one item. Its stage may be shared with other items.
struct Inputs {
  const uint8_t* planes[3];
  int32_t* tables;
};

template <class T>
using Decay = typename std::decay<T>::type;

template <Color C, class Use>
FUSEGEN_DEVICE void instantiate(const Load<C>& stage, const Inputs& inputs, const Use& use) {
  Source source = stage.source;
  FUSEGEN_UNROLL
  for (int i = 0; i < 3; ++i) source.planes[i].first = inputs.planes[i];
  if (stage.reads_chroma()) return use(LoadSampler<C, C != Color::kGray>(source));
  use(LoadSampler<C, false>(source));
}

template <class Stage, class Use, class Function>
FUSEGEN_DEVICE void instantiate_map(const Stage& stage, const Inputs& inputs, const Use& use,
                                    const Function& function) {
  instantiate(stage.in, inputs, [&](const auto& in) {
    use(MapSampler<typename Stage::Value, Stage::kChannels, Decay<decltype(in)>, Function>(
        in, function));
  });
}

template <class Stage, class Use, class IndexMap>
FUSEGEN_DEVICE void instantiate_remap(const Stage& stage, const Inputs& inputs, const Use& use,
                                      const IndexMap& index_map) {
  instantiate(stage.in, inputs, [&](const auto& in) {
    use(RemapSampler<Decay<decltype(in)>, IndexMap>(in, index_map));
  });
}

struct CastToFloat {
  template <class T, int N>
  FUSEGEN_DEVICE float operator()(const Pixel<T, N>& pixel, int c) const {
    return static_cast<float>(pixel.channel[c]);
  }
};

template <class In, class Use>
FUSEGEN_DEVICE void instantiate(const ToFloat<In>& stage, const Inputs& inputs, const Use& use) {
  instantiate_map(stage, inputs, use, CastToFloat{});
}

template <Color C>
FUSEGEN_DEVICE DeepSampler<C> deep_sampler(DeepLoad<C> stage, const Inputs& inputs) {
  stage.source.planes[0].first = inputs.planes[0];
  return DeepSampler<C>(stage);
}

template <class Use>
FUSEGEN_DEVICE void instantiate(const ToFloat<DeepLoad<Color::kBgra>>& stage, const Inputs& inputs,
                                const Use& use) {
  use(deep_sampler(stage.in, inputs));
}

template <Color C, class Use>
FUSEGEN_DEVICE void instantiate(const ToFloat<DeepLoad<C>>& stage, const Inputs& inputs,
                                const Use& use) {
  if (stage.in.is_deep()) return use(deep_sampler(stage.in, inputs));
  instantiate_map(stage, inputs, use, CastToFloat{});
}

template <class In, class Use>
FUSEGEN_DEVICE void instantiate(const Swap<In>& stage, const Inputs& inputs, const Use& use) {
  instantiate_map(stage, inputs, use,
                  [](const auto& pixel, int c) { return pixel.channel[In::kChannels - 1 - c]; });
}

template <Scaling S, class In, class Use>
FUSEGEN_DEVICE void instantiate(const Normalize<S, In>& stage, const Inputs& inputs,
                                const Use& use) {
  instantiate_map(stage, inputs, use, [&](const auto& pixel, int c) {
    return normalized<S>(static_cast<float>(pixel.channel[c]), stage.norm[c]);
  });
}

template <class Function, class In, class Use>
FUSEGEN_DEVICE void instantiate(const Map<Function, In>& stage, const Inputs& inputs,
                                const Use& use) {
  instantiate_map(stage, inputs, use,
                  [&](const auto& pixel, int c) { return stage.function(pixel.channel[c]); });
}

template <Luma Rule, int N, class In, class Use>
FUSEGEN_DEVICE void instantiate(const ToGray<Rule, N, In>& stage, const Inputs& inputs,
                                const Use& use) {
  instantiate_map(stage, inputs, use, [](const auto& pixel, int) { return luma_of<Rule>(pixel); });
}

template <class In, class Use>
FUSEGEN_DEVICE void instantiate(const Patches<In>& stage, const Inputs& inputs, const Use& use) {
  instantiate(stage.in, inputs, use);
}

template <class In, class Use>
FUSEGEN_DEVICE void instantiate(const Flip<In>& stage, const Inputs& inputs, const Use& use) {
  instantiate_remap(stage, inputs, use, MirroredIndex{stage.is_on ? stage.size.width - 1 : -1});
}

template <class In, class Use>
FUSEGEN_DEVICE void instantiate(const Crop<In>& stage, const Inputs& inputs, const Use& use) {
  instantiate_remap(stage, inputs, use, ShiftedIndex{stage.left, stage.top});
}

template <Border B, class In, class Use>
FUSEGEN_DEVICE void instantiate(const Pad<B, In>& stage, const Inputs& inputs, const Use& use) {
  instantiate_remap(stage, inputs, use, BorderIndex<B>{stage.left, stage.top, stage.in.size});
}

template <class In, class Use>
FUSEGEN_DEVICE void instantiate(const Pad<Border::kConstant, In>& stage, const Inputs& inputs,
                                const Use& use) {
  const BorderIndex<Border::kEdge> nearest = {stage.left, stage.top, stage.in.size};
  instantiate(stage.in, inputs, [&](const auto& in) {
    use(ConstantPadSampler<Decay<decltype(in)>>(in, nearest, stage.fill));
  });
}

template <Color C, class Use>
FUSEGEN_DEVICE void instantiate(const Warp<C>& stage, const Inputs& inputs, const Use& use) {
  instantiate(stage.in, inputs,
              [&](const auto& in) { use(WarpSampler<Decay<decltype(in)>>(in, stage)); });
}

template <Color C, class Use>
FUSEGEN_DEVICE void instantiate(const OverWhite<C>& stage, const Inputs& inputs, const Use& use) {
  instantiate(stage.in, inputs, [&](const auto& in) {
    use(OverWhiteSampler<Decay<decltype(in)>>(in, stage.has_alpha));
  });
}

template <class In, class Use>
FUSEGEN_DEVICE void instantiate(const ScipyWarp<In>& stage, const Inputs& inputs, const Use& use) {
  instantiate(stage.in, inputs, [&](const auto& in) {
    use(ScipyWarpSampler<Decay<decltype(in)>>(in, stage.to_source, stage.in.size));
  });
}

// The sampler for each method.
template <Method M>
using MethodIs = std::integral_constant<Method, M>;

template <class In, class Stage>
FUSEGEN_DEVICE In resampler(MethodIs<Method::kCopy>, const In& in, const Stage&, const Inputs&) {
  return in;
}

template <class In, class Stage>
FUSEGEN_DEVICE auto resampler(MethodIs<Method::kNearest>, const In& in, const Stage& stage,
                              const Inputs&) {
  return RemapSampler<In, NearestIndex>(in, {stage.resampling});
}

template <Method M, class In, class Stage>
FUSEGEN_DEVICE auto resampler(MethodIs<M>, const In& in, const Stage& stage, const Inputs&) {
  static_assert(M == Method::kLinear || M == Method::kCubic || M == Method::kLanczos,
                "a new method needs its own sampler");
  constexpr int kTaps = M == Method::kLinear ? 2 : M == Method::kCubic ? 4 : 8;
  return TapSampler<kTaps, In>(in, stage.resampling);
}

template <class In, class Stage>
FUSEGEN_DEVICE auto resampler(MethodIs<Method::kBlock>, const In& in, const Stage& stage,
                              const Inputs&) {
  return BlockSampler<In>(in, stage.resampling);
}

template <class In, class Stage>
FUSEGEN_DEVICE auto resampler(MethodIs<Method::kArea>, const In& in, const Stage& stage,
                              const Inputs&) {
  return AreaSampler<In>(in, stage.resampling);
}

template <class In, class Stage>
FUSEGEN_DEVICE auto resampler(MethodIs<Method::kPillow>, const In& in, const Stage& stage,
                              const Inputs& inputs) {
  return PillowSampler<In>(in, tables_of(stage, inputs.tables));
}

template <class In, class Stage>
FUSEGEN_DEVICE auto resampler(MethodIs<Method::kTorchFloat>, const In& in, const Stage& stage,
                              const Inputs& inputs) {
  return TorchFloatSampler<In>(in, tables_of(stage, inputs.tables));
}

template <class In, Filter F, class Before>
FUSEGEN_DEVICE auto resampler(MethodIs<Method::kAliasedFloat>, const In& in,
                              const Resize<F, Before>& stage, const Inputs&) {
  return AliasedFloatSampler<F, In>(in, stage.resampling);
}

template <Method M, Filter F, class In, class Use>
FUSEGEN_DEVICE void instantiate_if(std::false_type, const Resize<F, In>&, const Inputs&,
                                   const Use&) {}

template <Method M, Filter F, class In, class Use>
FUSEGEN_DEVICE void instantiate_if(std::true_type, const Resize<F, In>& stage, const Inputs& inputs,
                                   const Use& use) {
  if (stage.resampling.method != M) return;
  instantiate(stage.in, inputs,
              [&](const auto& in) { use(resampler(MethodIs<M>{}, in, stage, inputs)); });
}

// Compiles only the methods that the filter may use.
template <Method M, Filter F, class In, class Use>
FUSEGEN_DEVICE void instantiate_method(const Resize<F, In>& stage, const Inputs& inputs,
                                       const Use& use) {
  instantiate_if<M>(std::integral_constant<bool, may_use(F, M, Resize<F, In>::kIsFloat)>{}, stage,
                    inputs, use);
}

template <Filter F, class In, class Use>
FUSEGEN_DEVICE void instantiate(const Resize<F, In>& stage, const Inputs& inputs, const Use& use) {
  static_assert(static_cast<int>(Method::kCount) == 10, "each method needs a line here");
  instantiate_method<Method::kCopy>(stage, inputs, use);
  instantiate_method<Method::kNearest>(stage, inputs, use);
  instantiate_method<Method::kLinear>(stage, inputs, use);
  instantiate_method<Method::kCubic>(stage, inputs, use);
  instantiate_method<Method::kLanczos>(stage, inputs, use);
  instantiate_method<Method::kBlock>(stage, inputs, use);
  instantiate_method<Method::kArea>(stage, inputs, use);
  instantiate_method<Method::kPillow>(stage, inputs, use);
  instantiate_method<Method::kTorchFloat>(stage, inputs, use);
  instantiate_method<Method::kAliasedFloat>(stage, inputs, use);
}

}  // namespace cuda
}  // namespace
}  // namespace fusegen

#endif
