// Stages that only transformers' pipelines have.
#ifndef FUSEGEN_LIBRARY_STAGES_H_
#define FUSEGEN_LIBRARY_STAGES_H_

#include "stages.h"

namespace fusegen {
namespace {

// The loaded image as it looks on white, if it has alpha.
template <Color C>
struct OverWhite : StageBase<Load<C>> {
  using StageBase<Load<C>>::StageBase;
  bool has_alpha = false;
};

template <Color C>
OverWhite<C> over_white(const Load<C>& in, const fusegen_image& image) {
  OverWhite<C> stage(in);
  stage.has_alpha = in.is_accepted && in.source.is_rgb && kFormats[image.format].channels == 4;
  return stage;
}

// Pillow's alpha_composite: (level alpha + 255 (255 - alpha)) / 255, rounded. It fits 16 bits.
FUSEGEN_SHARED uint8_t level_over_white(uint8_t level, uint8_t alpha) {
  const uint16_t ink = static_cast<uint16_t>((255 - level) * alpha + 128);
  return static_cast<uint8_t>(255 - (static_cast<uint16_t>(ink + (ink >> 8)) >> 8));
}

template <class In>
Normalize<Scaling::kMultiply, In> scale(const In& in, double factor) {
  Normalize<Scaling::kMultiply, In> stage(in);
  for (Norm& norm : stage.norm) norm = {0, static_cast<float>(factor)};
  return stage;
}

// A product in float64, rounded to float32.
template <class In>
struct WideScale : StageBase<In, float> {
  using StageBase<In, float>::StageBase;
  double factor = 1;
};

template <class In>
WideScale<In> wide_scale(const In& in, double factor) {
  WideScale<In> stage(in);
  stage.factor = factor;
  return stage;
}

// SciPy's affine_transform of order 1, for a scale and a shift. Outside the image it gives 0.
template <class In>
struct ScipyWarp : StageBase<In> {
  using StageBase<In>::StageBase;
  Affine to_source = {};
};

template <class In>
ScipyWarp<In> scipy_warp(const In& in, Extent extent, const Affine& from_source, const Channels&) {
  ScipyWarp<In> stage(in, extent, true);
  const double x = 1 / from_source.a, y = 1 / from_source.e;
  stage.to_source = {x, 0, product(-from_source.c, x), 0, y, product(-from_source.f, y)};
  if (!warp_fits(stage.to_source, stage.size.width, stage.size.height)) stage.size = {0, 0};
  return stage;
}

// The two pixels around a position along one axis. Outside the image both weights are 0.
struct ScipyTaps {
  int pixel[2];
  double weight[2];
};

FUSEGEN_SHARED ScipyTaps scipy_taps(int i, double step, double shift, int length) {
  const double position = product(static_cast<double>(i), step) + shift;
  if (position < 0 || position > length - 1) return {{0, 0}, {0, 0}};
  const int first = static_cast<int>(position);
  const double near = 1 - (position - first);
  return {{first, minimum(first + 1, length - 1)}, {near, 1 - near}};
}

// `level(j, k)` is the value in row y.pixel[j] and column x.pixel[k].
template <class Level>
FUSEGEN_SHARED uint8_t scipy_blend(const ScipyTaps& y, const ScipyTaps& x, const Level& level) {
  double sum = 0;
  FUSEGEN_UNROLL
  for (int tap = 0; tap < 4; ++tap) {
    const double value = level(tap / 2, tap % 2);
    sum += product(product(value, y.weight[tap / 2]), x.weight[tap % 2]);
  }
  return saturated(static_cast<int>(sum + 0.5));
}

}  // namespace
}  // namespace fusegen

#endif
