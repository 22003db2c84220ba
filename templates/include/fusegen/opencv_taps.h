// Which source pixels OpenCV's resize reads for an output position, and with what weights.
#ifndef FUSEGEN_OPENCV_TAPS_H_
#define FUSEGEN_OPENCV_TAPS_H_

#include "arithmetic.h"
#include "trigonometry.h"

namespace fusegen {
namespace FUSEGEN_PRIVATE {

// One axis of a resize: its source and target lengths.
struct Axis {
  int from, to;
  double scale;  // source pixels to an output pixel, rounded as the library rounds it

  FUSEGEN_SHARED int clamp_index(int i) const { return clamped(i, 0, from - 1); }
};

// N weights for the pixels from `first` on. Indices outside the image are clamped.
template <class Weight, int N>
struct Taps {
  int first;
  Weight weight[N];
};

enum : int { kWeightBits = 11 };

// Each weight is rounded on its own, so their sum may be off by one.
template <int N>
FUSEGEN_SHARED Taps<int, N> fixed_point(const Taps<float, N>& taps) {
  Taps<int, N> fixed;
  fixed.first = taps.first;
  FUSEGEN_UNROLL
  for (int k = 0; k < N; ++k) fixed.weight[k] = nearest_int(taps.weight[k] * (1 << kWeightBits));
  return fixed;
}

FUSEGEN_SHARED int nearest_tap(const Axis& axis, int i) {
  return minimum(static_cast<int>(i * axis.scale), axis.from - 1);
}

struct Position {
  int pixel;
  float fraction;
};

FUSEGEN_SHARED Position centre_position(const Axis& axis, int i) {
  const float position = opaque(static_cast<float>(product(i + 0.5, axis.scale) - 0.5));
  const int pixel = floor_int(position);
  return {pixel, position - static_cast<float>(pixel)};
}

// Where the area filter samples when it enlarges: it blends only across a source pixel's edge.
FUSEGEN_SHARED Position overlap_position(const Axis& axis, int i) {
  const int pixel = static_cast<int>(i * axis.scale);
  const double growth = static_cast<double>(axis.to) / axis.from;
  const float overlap = static_cast<float>((i + 1) - product(pixel + 1., growth));
  return {pixel, overlap <= 0 ? 0.f : overlap - static_cast<float>(floor_int(overlap))};
}

// Outside the image, OpenCV sets a column's fraction to 0, but keeps a row's.
FUSEGEN_SHARED Taps<float, 2> linear_taps(const Axis& axis, Position at, bool is_column) {
  if (is_column && (at.pixel < 0 || at.pixel >= axis.from - 1))
    at = {axis.clamp_index(at.pixel), 0.f};
  return {at.pixel, {1.f - at.fraction, at.fraction}};
}

// Keys' kernel with A = -0.75, within one pixel of the centre.
FUSEGEN_SHARED float cubic_near(float x) {
  return product(product(product(1.25f, x) - 2.25f, x), x) + 1.f;
}

// Bicubic has 4 taps and lanczos has 8.
template <int N>
struct FilterTaps;

template <>
struct FilterTaps<4> {
  FUSEGEN_SHARED static Taps<float, 4> at(const Axis& axis, int i) {
    const Position position = centre_position(axis, i);
    const float t = position.fraction, reach = t + 1.f;
    const float w0 = product(product(product(-0.75f, reach) + 3.75f, reach) - 6.f, reach) + 3.f;
    const float w1 = cubic_near(t), w2 = cubic_near(1.f - t);
    return {position.pixel - 1, {w0, w1, w2, 1.f - w0 - w1 - w2}};
  }
};

// `reach` is the distance to the first tap, from 3 to 4. One sine and cosine serve all eight taps,
// which lie three eighths of a turn apart.
FUSEGEN_SHARED void lanczos_weights(float reach, float (&weight)[8]) {
  const double r = 0.7071067811865476;
  const double of_sine[8] = {1, -r, 0, r, -1, r, 0, -r};
  const double of_cosine[8] = {0, -r, 1, -r, 0, r, -1, r};
  const SineCosine first = sine_cosine(product(-static_cast<double>(reach), pi() / 4));
  float sum = 0;
  FUSEGEN_UNROLL
  for (int k = 0; k < 8; ++k) {
    const float distance = reach - static_cast<float>(k);
    const double angle = -static_cast<double>(distance) * (pi() / 4);
    const double wave = product(of_sine[k], first.sine) + product(of_cosine[k], first.cosine);
    const bool on_pixel = distance < 1e-6f && distance > -1e-6f;
    weight[k] = on_pixel ? 1e30f : static_cast<float>(wave / (angle * angle));
    sum += weight[k];
  }
  const float inverse = quotient(1.f, sum);
  FUSEGEN_UNROLL
  for (int k = 0; k < 8; ++k) weight[k] = product(weight[k], inverse);
}

template <>
struct FilterTaps<8> {
  FUSEGEN_SHARED static Taps<float, 8> at(const Axis& axis, int i) {
    const Position position = centre_position(axis, i);
    Taps<float, 8> taps;
    taps.first = position.pixel - 3;
    lanczos_weights(position.fraction + 3.f, taps.weight);
    return taps;
  }
};

// The pixels that an output pixel covers. Only the two at the ends may be covered in part.
struct AreaTaps {
  int first, count;
  float head, body, tail;

  FUSEGEN_SHARED float weight(int k) const { return k == 0 ? head : k == count - 1 ? tail : body; }
};

FUSEGEN_SHARED AreaTaps area_taps(const Axis& axis, int i) {
  const double begin = product(static_cast<double>(i), axis.scale), end = begin + axis.scale;
  const double length = minimum(axis.scale, axis.from - begin);
  const int whole_end = minimum(floor_int(end), axis.from - 1);
  const int whole_begin = minimum(ceil_int(begin), whole_end);
  const double before = whole_begin - begin, after = end - whole_end;
  const bool has_head = before > 1e-3, has_tail = after > 1e-3;

  AreaTaps taps;
  taps.first = whole_begin - has_head;
  taps.count = whole_end + has_tail - taps.first;
  taps.body = static_cast<float>(1 / length);
  taps.tail =
      has_tail ? static_cast<float>(minimum(minimum(after, 1.), length) / length) : taps.body;
  taps.head = has_head          ? static_cast<float>(before / length)
              : taps.count == 1 ? taps.tail
                                : taps.body;
  return taps;
}

}  // namespace FUSEGEN_PRIVATE
}  // namespace fusegen

#endif
