// An epilogue is all of a stage's element-wise work, as a function from an 8-bit level to an output
// value:
//
//   template <bool Exact> at(float level, int c, int pad)
//
// `c` is the output's channel. With `pad` from 0 on, it gives that pad's fill instead. Unless
// Exact, a division is a multiplication and a correction; fast_division_is_exact checks that for
// all 256 levels.
#ifndef FUSEGEN_CUDA_BLOCKS_EPILOGUE_H_
#define FUSEGEN_CUDA_BLOCKS_EPILOGUE_H_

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

// kReverses says whether the output's channels are the reverse of BGR. Epilogues are compared by
// their bytes, so this one is not empty. Padding that differs only costs another proof.
template <bool Reverses>
struct LevelEpilogue {
  enum : int { kPads = 0, kReverses = Reverses, kFlips = false };
  int unused;

  template <bool Exact>
  FUSEGEN_SHARED float at(float level, int, int) const {
    return level;
  }
};

template <class In, int N>
struct SwapEpilogue {
  enum : int { kPads = In::kPads, kReverses = !In::kReverses, kFlips = In::kFlips };
  In in;

  template <bool Exact>
  FUSEGEN_SHARED float at(float level, int c, int pad) const {
    return in.template at<Exact>(level, N - 1 - c, pad);
  }
};

template <class In, int N>
struct PadEpilogue {
  enum : int { kPads = In::kPads + 1, kReverses = In::kReverses, kFlips = In::kFlips };
  In in;
  float fill[N];

  template <bool Exact>
  FUSEGEN_SHARED float at(float level, int c, int pad) const {
    return pad == In::kPads ? fill[c] : in.template at<Exact>(level, c, pad);
  }
};

template <class In, int N, Scaling S>
struct NormalizeEpilogue {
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
struct MapEpilogue {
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
struct FlipEpilogue : In {
  enum : int { kFlips = true };
  FlipEpilogue() = default;
  explicit FlipEpilogue(const In& epilogue) : In(epilogue) {}
};

template <class In>
struct QuantizeEpilogue {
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
struct Epilogues {};

template <Color C>
LevelEpilogue<C == Color::kRgb> epilogue_of(const Load<C>&, Epilogues = {}) {
  return {};
}

// Stages that change no value. flatten.h refuses those that it does not know.
template <class In, class T>
auto epilogue_of(const StageBase<In, T>& stage, Epilogues epilogues = {}) {
  return epilogue_of(stage.in, epilogues);
}

template <class Stage>
using EpilogueOf = decltype(epilogue_of(std::declval<Stage>(), std::declval<Epilogues>()));

template <class In>
auto epilogue_of(const Swap<In>& stage, Epilogues epilogues = {}) {
  return SwapEpilogue<EpilogueOf<In>, In::kChannels>{epilogue_of(stage.in, epilogues)};
}

template <class In>
auto epilogue_of(const Pad<Border::kConstant, In>& stage, Epilogues epilogues = {}) {
  PadEpilogue<EpilogueOf<In>, In::kChannels> epilogue = {epilogue_of(stage.in, epilogues), {}};
  for (int c = 0; c < In::kChannels; ++c) epilogue.fill[c] = stage.fill.channel[c];
  return epilogue;
}

template <Scaling S, class In>
auto epilogue_of(const Normalize<S, In>& stage, Epilogues epilogues = {}) {
  NormalizeEpilogue<EpilogueOf<In>, In::kChannels, S> epilogue = {
      epilogue_of(stage.in, epilogues), {}, {}};
  for (int c = 0; c < In::kChannels; ++c) {
    epilogue.norm[c] = stage.norm[c];
    epilogue.inverse[c] = quotient(1.f, stage.norm[c].factor);
  }
  return epilogue;
}

template <class Function, class In>
auto epilogue_of(const Map<Function, In>& stage, Epilogues epilogues = {}) {
  return MapEpilogue<EpilogueOf<In>, Function>{epilogue_of(stage.in, epilogues), stage.function};
}

template <class In>
auto epilogue_of(const Flip<In>& stage, Epilogues epilogues = {}) {
  return FlipEpilogue<EpilogueOf<In>>(epilogue_of(stage.in, epilogues));
}

template <class In>
auto epilogue_of(const Map<Quantization, In>& stage, Epilogues epilogues = {}) {
  const Quantization& how = stage.function;
  return QuantizeEpilogue<EpilogueOf<In>>{epilogue_of(stage.in, epilogues), how,
                                          quotient(1.f, how.scale)};
}

// The proof takes longer than a launch, so each thread remembers its last few.
template <int N, class Epilogue>
bool fast_division_is_exact(const Epilogue& epilogue) {
  struct Proof {
    Epilogue epilogue;
    bool holds;
  };
  enum : unsigned { kRemembered = 4 };
  static thread_local Proof proofs[kRemembered];
  static thread_local size_t count = 0;
  for (size_t i = 0; i < minimum<size_t>(count, kRemembered); ++i) {
    if (std::memcmp(&proofs[i].epilogue, &epilogue, sizeof epilogue) == 0) return proofs[i].holds;
  }
  bool holds = true;
  for (int i = 0; i < 256 * N && holds; ++i) {
    const float level = static_cast<float>(i / N);
    const auto exact = epilogue.template at<true>(level, i % N, kNoPad);
    const auto quick = epilogue.template at<false>(level, i % N, kNoPad);
    holds = std::memcmp(&exact, &quick, sizeof exact) == 0;
  }
  proofs[count++ % kRemembered] = {epilogue, holds};
  return holds;
}

}  // namespace cuda
}  // namespace
}  // namespace fusegen

#endif
