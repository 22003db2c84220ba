// A tone is all of a stage's element-wise work, as a function from an 8-bit level to an output
// value:
//
//   template <bool Exact> at(float level, int c, int pad)
//
// `c` is the output's channel. With `pad` from 0 on, it gives that pad's fill instead. Unless
// Exact, a division is a multiplication and a correction; is_proven checks that for all 256 levels.
#ifndef FUSEGEN_CUDA_BLOCKS_TONE_H_
#define FUSEGEN_CUDA_BLOCKS_TONE_H_

#include <cmath>
#include <cstring>

#include "../../pointwise.h"
#include "../samplers.h"

namespace fusegen {
namespace {
namespace cuda {

enum : int { kNoPad = -1 };

struct Divisor {
  float value, inverse;

  template <bool Exact>
  FUSEGEN_SHARED float divide(float x) const {
    if (Exact) return quotient(x, value);
    const float estimate = product(x, inverse);
    return fmaf(fmaf(-estimate, value, x), inverse, estimate);
  }
};

// kReverses says whether the output's channels are the reverse of BGR. Tones are compared by their
// bytes, so this one is not empty. Padding that differs only costs another proof.
template <bool Reverses>
struct LevelTone {
  enum : int { kPads = 0, kReverses = Reverses, kFlips = false };
  int unused;

  template <bool Exact>
  FUSEGEN_SHARED float at(float level, int, int) const {
    return level;
  }
};

template <class In, int N>
struct SwapTone {
  enum : int { kPads = In::kPads, kReverses = !In::kReverses, kFlips = In::kFlips };
  In in;

  template <bool Exact>
  FUSEGEN_SHARED float at(float level, int c, int pad) const {
    return in.template at<Exact>(level, N - 1 - c, pad);
  }
};

template <class In, int N>
struct PadTone {
  enum : int { kPads = In::kPads + 1, kReverses = In::kReverses, kFlips = In::kFlips };
  In in;
  float fill[N];

  template <bool Exact>
  FUSEGEN_SHARED float at(float level, int c, int pad) const {
    return pad == In::kPads ? fill[c] : in.template at<Exact>(level, c, pad);
  }
};

template <class In, int N, Scaling S>
struct NormalizeTone {
  enum : int { kPads = In::kPads, kReverses = In::kReverses, kFlips = In::kFlips };
  In in;
  Norm norm[N];
  float inverse[N];

  template <bool Exact>
  FUSEGEN_SHARED float at(float level, int c, int pad) const {
    const float x = in.template at<Exact>(level, c, pad);
    if (Exact || S != Scaling::kDivide) return normalized<S>(x, norm[c]);
    return Divisor{norm[c].factor, inverse[c]}.divide<false>(x - norm[c].mean);
  }
};

template <class In, class Function>
struct MapTone {
  enum : int { kPads = In::kPads, kReverses = In::kReverses, kFlips = In::kFlips };
  In in;
  Function function;

  template <bool Exact>
  FUSEGEN_SHARED typename Function::Result at(float level, int c, int pad) const {
    return function(in.template at<Exact>(level, c, pad));
  }
};

// Only a stage that may flip pays for a direction.
template <class In>
struct FlipTone : In {
  enum : int { kFlips = true };
  FlipTone() = default;
  explicit FlipTone(const In& tone) : In(tone) {}
};

template <class In>
struct QuantizeTone {
  enum : int { kPads = In::kPads, kReverses = In::kReverses, kFlips = In::kFlips };
  In in;
  Quantization quantization;
  float inverse;

  template <bool Exact>
  FUSEGEN_SHARED uint8_t at(float level, int c, int pad) const {
    const Divisor scale = {quantization.scale, inverse};
    return quantization.of_steps(scale.divide<Exact>(in.template at<Exact>(level, c, pad)));
  }
};

// Brings the overloads below into each other's reach, by argument-dependent lookup.
struct Tones {};

template <Color C>
LevelTone<C == Color::kRgb> tone_of(const Load<C>&, Tones = {}) {
  return {};
}

// Stages that change no value. plan.h refuses those that it does not know.
template <class In, class T>
auto tone_of(const StageBase<In, T>& stage, Tones tones = {}) {
  return tone_of(stage.in, tones);
}

template <class Stage>
using ToneOf = decltype(tone_of(std::declval<Stage>(), std::declval<Tones>()));

template <class In>
auto tone_of(const Swap<In>& stage, Tones tones = {}) {
  return SwapTone<ToneOf<In>, In::kChannels>{tone_of(stage.in, tones)};
}

template <class In>
auto tone_of(const Pad<Border::kConstant, In>& stage, Tones tones = {}) {
  PadTone<ToneOf<In>, In::kChannels> tone = {tone_of(stage.in, tones), {}};
  for (int c = 0; c < In::kChannels; ++c) tone.fill[c] = stage.fill.channel[c];
  return tone;
}

template <Scaling S, class In>
auto tone_of(const Normalize<S, In>& stage, Tones tones = {}) {
  NormalizeTone<ToneOf<In>, In::kChannels, S> tone = {tone_of(stage.in, tones), {}, {}};
  for (int c = 0; c < In::kChannels; ++c) {
    tone.norm[c] = stage.norm[c];
    tone.inverse[c] = quotient(1.f, stage.norm[c].factor);
  }
  return tone;
}

template <class Function, class In>
auto tone_of(const Map<Function, In>& stage, Tones tones = {}) {
  return MapTone<ToneOf<In>, Function>{tone_of(stage.in, tones), stage.function};
}

template <class In>
auto tone_of(const Flip<In>& stage, Tones tones = {}) {
  return FlipTone<ToneOf<In>>(tone_of(stage.in, tones));
}

template <class In>
auto tone_of(const Quantize<In>& stage, Tones tones = {}) {
  const Quantization& how = stage.quantization;
  return QuantizeTone<ToneOf<In>>{tone_of(stage.in, tones), how, quotient(1.f, how.scale)};
}

// The proof takes longer than a launch, so each thread remembers its last few.
template <int N, class Tone>
bool is_proven(const Tone& tone) {
  struct Proof {
    Tone tone;
    bool holds;
  };
  enum : unsigned { kRemembered = 4 };
  static thread_local Proof proofs[kRemembered];
  static thread_local size_t count = 0;
  for (size_t i = 0; i < minimum<size_t>(count, kRemembered); ++i) {
    if (std::memcmp(&proofs[i].tone, &tone, sizeof tone) == 0) return proofs[i].holds;
  }
  bool holds = true;
  for (int i = 0; i < 256 * N && holds; ++i) {
    const float level = static_cast<float>(i / N);
    const auto exact = tone.template at<true>(level, i % N, kNoPad);
    const auto quick = tone.template at<false>(level, i % N, kNoPad);
    holds = std::memcmp(&exact, &quick, sizeof exact) == 0;
  }
  proofs[count++ % kRemembered] = {tone, holds};
  return holds;
}

}  // namespace cuda
}  // namespace
}  // namespace fusegen

#endif
