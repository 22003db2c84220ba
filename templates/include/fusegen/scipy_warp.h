// SciPy's warp, which transformers' pose models use.
#ifndef FUSEGEN_SCIPY_WARP_H_
#define FUSEGEN_SCIPY_WARP_H_

#include "stages.h"

namespace fusegen {
namespace FUSEGEN_PRIVATE {

// SciPy's affine_transform of order 1, for a scale and a shift. Outside the image it gives 0.
template <class In>
struct ScipyWarp : StageBase<In> {
  using StageBase<In>::StageBase;
  Affine to_source = {};

  Affine moved(const Affine& m) const { return warped(m, to_source); }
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

}  // namespace FUSEGEN_PRIVATE
}  // namespace fusegen

#endif
