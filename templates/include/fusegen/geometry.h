// The affine map from source coordinates to those of a stage's result.
#ifndef FUSEGEN_GEOMETRY_H_
#define FUSEGEN_GEOMETRY_H_

#include "library_stages.h"

namespace fusegen {
namespace {

template <Color C>
Affine from_source(const Load<C>& stage) {
  return {1, 0, static_cast<double>(-stage.left), 0, 1, static_cast<double>(-stage.top)};
}

template <Color C>
Affine from_source(const Warp<C>& stage) {
  Affine back = stage.to_source;
  back.c += stage.in.left;
  back.f += stage.in.top;
  return inverse(back);
}

// Each stage has its own overload, so that a new one is not taken for the identity.
template <class In>
Affine from_source(const ToFloat<In>& stage) {
  return from_source(stage.in);
}

template <class In>
Affine from_source(const Swap<In>& stage) {
  return from_source(stage.in);
}

template <Scaling S, class In>
Affine from_source(const Normalize<S, In>& stage) {
  return from_source(stage.in);
}

template <class In>
Affine from_source(const WideScale<In>& stage) {
  return from_source(stage.in);
}

template <Color C>
Affine from_source(const OverWhite<C>& stage) {
  return from_source(stage.in);
}

// It takes the whole image, so nothing has moved before it.
template <class In>
Affine from_source(const ScipyWarp<In>& stage) {
  return inverse(stage.to_source);
}

// The codebases scale coordinates by the ratio of the sizes, with no half-pixel shift.
template <Filter F, class In>
Affine from_source(const Resize<F, In>& stage) {
  const Affine m = from_source(stage.in);
  const double x = static_cast<double>(stage.size.width) / stage.in.size.width;
  const double y = static_cast<double>(stage.size.height) / stage.in.size.height;
  return {m.a * x, m.b * x, product(m.c, x), m.d * y, m.e * y, product(m.f, y)};
}

inline Affine shifted(const Affine& m, int x, int y) {
  return {m.a, m.b, m.c + x, m.d, m.e, m.f + y};
}

template <class In>
Affine from_source(const Crop<In>& stage) {
  return shifted(from_source(stage.in), -stage.left, -stage.top);
}

template <Border B, class In>
Affine from_source(const Pad<B, In>& stage) {
  return shifted(from_source(stage.in), stage.left, stage.top);
}

template <class Stage>
fusegen_geometry geometry_of(const Stage& stage) {
  const Affine m = from_source(stage), back = inverse(m);
  return {{back.a, back.b, back.c, back.d, back.e, back.f}, {m.a, m.b, m.c, m.d, m.e, m.f}};
}

}  // namespace
}  // namespace fusegen

#endif
