// Pointwise stages that need no code in cpu/ or cuda/: each maps single values by a function that
// both devices share. Then the conversion to gray, which mixes channels.
#ifndef FUSEGEN_POINTWISE_H_
#define FUSEGEN_POINTWISE_H_

#include <cmath>

#include "stages.h"

namespace fusegen {
namespace FUSEGEN_PRIVATE {

// `Function` has a Result, and takes a value of any type.
template <class Function, class In>
struct Map : PointwiseStage<In, typename Function::Result> {
  Function function;

  Map(const In& input, const Function& how)
      : PointwiseStage<In, typename Function::Result>(input), function(how) {}
};

template <class Function, class In>
Map<Function, In> map(const In& in, const Function& function) {
  return {in, function};
}

// A product in float64, rounded to float32.
struct WideScale {
  using Result = float;
  double factor;

  FUSEGEN_SHARED float operator()(double x) const { return static_cast<float>(product(x, factor)); }
};

struct ToFloat16 {
  using Result = uint16_t;
  FUSEGEN_SHARED uint16_t operator()(float x) const { return float16_bits(x); }
};

struct ToBfloat16 {
  using Result = uint16_t;
  FUSEGEN_SHARED uint16_t operator()(float x) const { return bfloat16_bits(x); }
};

enum class Luma { kPillow, kTorch, kTorchFused };

// The gray of an RGB pixel. Of bytes, torchvision truncates it.
template <Luma Rule, class T>
FUSEGEN_SHARED T luma_of(const Pixel<T, 3>& rgb) {
  const T r = rgb.channel[0], g = rgb.channel[1], b = rgb.channel[2];
  if (Rule == Luma::kPillow) {
    return static_cast<T>(static_cast<int>(19595 * r + 38470 * g + 7471 * b + 0x8000) >> 16);
  }
  const float red = product(0.2989f, static_cast<float>(r)), green = g, blue = b;
  return static_cast<T>(Rule == Luma::kTorch
                            ? opaque(red + product(0.587f, green)) + product(0.114f, blue)
                            : fmaf(0.114f, blue, fmaf(0.587f, green, red)));
}

// The result has N equal channels.
template <Luma Rule, int N, class In>
struct ToGray : PointwiseStage<In> {
  using PointwiseStage<In>::PointwiseStage;
  enum : int { kChannels = N };
};

template <Luma Rule, int N, class In>
ToGray<Rule, N, In> to_gray(const In& in) {
  return ToGray<Rule, N, In>(in);
}

}  // namespace FUSEGEN_PRIVATE
}  // namespace fusegen

#endif
