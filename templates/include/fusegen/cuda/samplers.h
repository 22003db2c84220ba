// A sampler computes single pixels of a stage. Whatever depends on the column alone or on the row
// alone, and that is all double arithmetic, is worked out apart, once for many pixels:
//
//   Column column(int x);  Row row(int y);  Result at(Row, Column);
//
// kDepth says how much a Column holds, which decides how many of them a thread keeps at once.
#ifndef FUSEGEN_CUDA_SAMPLERS_H_
#define FUSEGEN_CUDA_SAMPLERS_H_

#include <cuda_runtime.h>

#include "../stages.h"

#define FUSEGEN_DEVICE __device__ __forceinline__

namespace fusegen {
namespace {
namespace cuda {

template <class T, int N, int Depth>
struct Sampler {
  using Value = T;
  using Result = Pixel<T, N>;
  enum : int { kChannels = N, kDepth = Depth };
};

template <class In, int Deeper = 0, class T = typename In::Value>
using SamplerAfter = Sampler<T, In::kChannels, In::kDepth + Deeper>;

// The pixel whose channel c is value_of(c).
template <class Result, class ValueOf>
FUSEGEN_DEVICE Result each_channel(const ValueOf& value_of) {
  Result result;
  FUSEGEN_UNROLL
  for (int c = 0; c < int{sizeof result / sizeof result.channel[0]}; ++c) {
    result.channel[c] = value_of(c);
  }
  return result;
}

template <Color C, bool ReadsChroma>
struct LoadSampler : Sampler<uint8_t, Load<C>::kChannels, 0> {
  using Column = int;
  using Row = int;
  Source source;

  FUSEGEN_DEVICE explicit LoadSampler(const Source& image) : source(image) {}
  FUSEGEN_DEVICE Column column(int x) const { return x; }
  FUSEGEN_DEVICE Row row(int y) const { return y; }
  FUSEGEN_DEVICE typename Loaded<C>::Type at(Row y, Column x) const {
    return Loaded<C>::from(ReadsChroma ? source.yuv_bgr(y, x) : source.packed_bgr(y, x));
  }
};

// `change(pixel, c)` gives channel c of the new pixel.
template <class T, class In, class Change>
struct ChangeSampler : SamplerAfter<In, 0, T> {
  using Column = typename In::Column;
  using Row = typename In::Row;
  In in;
  Change change;

  FUSEGEN_DEVICE ChangeSampler(const In& input, const Change& how) : in(input), change(how) {}
  FUSEGEN_DEVICE Column column(int x) const { return in.column(x); }
  FUSEGEN_DEVICE Row row(int y) const { return in.row(y); }
  FUSEGEN_DEVICE Pixel<T, In::kChannels> at(const Row& y, const Column& x) const {
    const auto pixel = in.at(y, x);
    return each_channel<Pixel<T, In::kChannels>>([&](int c) { return change(pixel, c); });
  }
};

// `move.x(x)` and `move.y(y)` say which pixel of the input to take.
template <class In, class Move>
struct MoveSampler : SamplerAfter<In> {
  using Column = typename In::Column;
  using Row = typename In::Row;
  In in;
  Move move;

  FUSEGEN_DEVICE MoveSampler(const In& input, const Move& how) : in(input), move(how) {}
  FUSEGEN_DEVICE Column column(int x) const { return in.column(move.x(x)); }
  FUSEGEN_DEVICE Row row(int y) const { return in.row(move.y(y)); }
  FUSEGEN_DEVICE typename In::Result at(const Row& y, const Column& x) const { return in.at(y, x); }
};

struct Shift {
  int left, top;

  FUSEGEN_DEVICE int x(int i) const { return i + left; }
  FUSEGEN_DEVICE int y(int i) const { return i + top; }
};

template <Border B>
struct Repeat {
  int left, top;
  Size inner;

  FUSEGEN_DEVICE int x(int i) const { return border_pixel(B, i - left, inner.width); }
  FUSEGEN_DEVICE int y(int i) const { return border_pixel(B, i - top, inner.height); }
};

struct Nearest {
  Resampling resampling;

  FUSEGEN_DEVICE int x(int i) const { return nearest_tap(resampling.x, i); }
  FUSEGEN_DEVICE int y(int i) const { return nearest_tap(resampling.y, i); }
};

template <class In>
struct ConstantPadSampler : SamplerAfter<In> {
  template <class Inner>
  struct Place {
    Inner inner;
    bool is_inside;
  };
  using Column = Place<typename In::Column>;
  using Row = Place<typename In::Row>;
  In in;
  Repeat<Border::kEdge> nearest;
  typename In::Result fill;

  FUSEGEN_DEVICE ConstantPadSampler(const In& input, const Repeat<Border::kEdge>& edge,
                                    const typename In::Result& value)
      : in(input), nearest(edge), fill(value) {}
  FUSEGEN_DEVICE Column column(int x) const {
    return {in.column(nearest.x(x)), nearest.x(x) == x - nearest.left};
  }
  FUSEGEN_DEVICE Row row(int y) const {
    return {in.row(nearest.y(y)), nearest.y(y) == y - nearest.top};
  }
  FUSEGEN_DEVICE typename In::Result at(const Row& y, const Column& x) const {
    if (!y.is_inside || !x.is_inside)
      return each_channel<typename In::Result>([&](int c) { return fill.channel[c]; });
    return in.at(y.inner, x.inner);
  }
};

template <class In>
struct WarpSampler : SamplerAfter<In, 1> {
  using Column = WarpTerm;
  using Row = WarpTerm;
  In in;
  Affine to_source;
  Size source;
  typename In::Result fill;

  template <Color C>
  FUSEGEN_DEVICE WarpSampler(const In& input, const Warp<C>& stage)
      : in(input), to_source(stage.to_source), source(stage.in.size), fill(stage.fill) {}
  FUSEGEN_DEVICE Column column(int x) const { return warp_column(to_source, x); }
  FUSEGEN_DEVICE Row row(int y) const { return warp_row(to_source, y); }
  FUSEGEN_DEVICE typename In::Result at(const Row& y, const Column& x) const {
    return warp_pixel(y, x, source, fill, [&](int at_y, int at_x) { return in.at(at_y, at_x); });
  }
};

}  // namespace cuda
}  // namespace
}  // namespace fusegen

#endif
