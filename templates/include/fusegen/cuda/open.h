// Turns stages into samplers. `open(stage, inputs, use)` calls use(sampler). The format and the
// resize method choose the sampler's type, so they are tested once a thread and not once a pixel.
#ifndef FUSEGEN_CUDA_OPEN_H_
#define FUSEGEN_CUDA_OPEN_H_

#include "resamplers.h"

namespace fusegen {
namespace {
namespace cuda {

// What one item of a batch does not share with others of its size.
struct Inputs {
  const uint8_t* planes[2];
  int32_t* tables;
};

template <class T>
using Plain = typename std::decay<T>::type;

template <Color C, class Use>
FUSEGEN_DEVICE void open(const Load<C>& stage, const Inputs& inputs, const Use& use) {
  Source source = stage.source;
  source.planes[0] = inputs.planes[0];
  source.planes[1] = inputs.planes[1];
  if (stage.reads_chroma()) return use(LoadSampler<C, C != Color::kGray>(source));
  use(LoadSampler<C, false>(source));
}

template <class Stage, class Use, class Change>
FUSEGEN_DEVICE void open_changed(const Stage& stage, const Inputs& inputs, const Use& use,
                                 const Change& change) {
  open(stage.in, inputs, [&](const auto& in) {
    use(ChangeSampler<typename Stage::Value, Plain<decltype(in)>, Change>(in, change));
  });
}

template <class Stage, class Use, class Move>
FUSEGEN_DEVICE void open_moved(const Stage& stage, const Inputs& inputs, const Use& use,
                               const Move& move) {
  open(stage.in, inputs,
       [&](const auto& in) { use(MoveSampler<Plain<decltype(in)>, Move>(in, move)); });
}

template <class In, class Use>
FUSEGEN_DEVICE void open(const ToFloat<In>& stage, const Inputs& inputs, const Use& use) {
  open_changed(stage, inputs, use,
               [](const auto& pixel, int c) { return static_cast<float>(pixel.channel[c]); });
}

template <class In, class Use>
FUSEGEN_DEVICE void open(const Swap<In>& stage, const Inputs& inputs, const Use& use) {
  open_changed(stage, inputs, use,
               [](const auto& pixel, int c) { return pixel.channel[In::kChannels - 1 - c]; });
}

template <Scaling S, class In, class Use>
FUSEGEN_DEVICE void open(const Normalize<S, In>& stage, const Inputs& inputs, const Use& use) {
  open_changed(stage, inputs, use, [&](const auto& pixel, int c) {
    return normalized<S>(static_cast<float>(pixel.channel[c]), stage.norm[c]);
  });
}

template <class In, class Use>
FUSEGEN_DEVICE void open(const ToHalf<In>& stage, const Inputs& inputs, const Use& use) {
  open_changed(stage, inputs, use,
               [](const auto& pixel, int c) { return half_of(pixel.channel[c]); });
}

template <class In, class Use>
FUSEGEN_DEVICE void open(const Quantize<In>& stage, const Inputs& inputs, const Use& use) {
  open_changed(stage, inputs, use,
               [&](const auto& pixel, int c) { return stage.quantization(pixel.channel[c]); });
}

template <class In, class Use>
FUSEGEN_DEVICE void open(const Crop<In>& stage, const Inputs& inputs, const Use& use) {
  open_moved(stage, inputs, use, Shift{stage.left, stage.top});
}

template <Border B, class In, class Use>
FUSEGEN_DEVICE void open(const Pad<B, In>& stage, const Inputs& inputs, const Use& use) {
  open_moved(stage, inputs, use, Repeat<B>{stage.left, stage.top, stage.in.size});
}

template <class In, class Use>
FUSEGEN_DEVICE void open(const Pad<Border::kConstant, In>& stage, const Inputs& inputs,
                         const Use& use) {
  const Repeat<Border::kEdge> nearest = {stage.left, stage.top, stage.in.size};
  open(stage.in, inputs, [&](const auto& in) {
    use(ConstantPadSampler<Plain<decltype(in)>>(in, nearest, stage.fill));
  });
}

template <Color C, class Use>
FUSEGEN_DEVICE void open(const Warp<C>& stage, const Inputs& inputs, const Use& use) {
  open(stage.in, inputs, [&](const auto& in) { use(WarpSampler<Plain<decltype(in)>>(in, stage)); });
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
  return MoveSampler<In, Nearest>(in, {stage.resampling});
}

template <Method M, class In, class Stage>
FUSEGEN_DEVICE auto resampler(MethodIs<M>, const In& in, const Stage& stage, const Inputs&) {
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

template <Method M, Filter F, class In, class Use>
FUSEGEN_DEVICE void open_if(std::false_type, const Resize<F, In>&, const Inputs&, const Use&) {}

template <Method M, Filter F, class In, class Use>
FUSEGEN_DEVICE void open_if(std::true_type, const Resize<F, In>& stage, const Inputs& inputs,
                            const Use& use) {
  if (stage.resampling.method != M) return;
  open(stage.in, inputs, [&](const auto& in) { use(resampler(MethodIs<M>{}, in, stage, inputs)); });
}

// Compiles only the methods that the filter can come to.
template <Method M, Filter F, class In, class Use>
FUSEGEN_DEVICE void open_by(const Resize<F, In>& stage, const Inputs& inputs, const Use& use) {
  open_if<M>(std::integral_constant<bool, may_use(F, M, Resize<F, In>::kIsFloat)>{}, stage, inputs,
             use);
}

template <Filter F, class In, class Use>
FUSEGEN_DEVICE void open(const Resize<F, In>& stage, const Inputs& inputs, const Use& use) {
  open_by<Method::kCopy>(stage, inputs, use);
  open_by<Method::kNearest>(stage, inputs, use);
  open_by<Method::kLinear>(stage, inputs, use);
  open_by<Method::kCubic>(stage, inputs, use);
  open_by<Method::kLanczos>(stage, inputs, use);
  open_by<Method::kBlock>(stage, inputs, use);
  open_by<Method::kArea>(stage, inputs, use);
  open_by<Method::kPillow>(stage, inputs, use);
}

}  // namespace cuda
}  // namespace
}  // namespace fusegen

#endif
