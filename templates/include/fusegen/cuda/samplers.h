// A sampler computes single pixels of a stage. Work that depends only on the column or only on the
// row, which includes all double arithmetic, is hoisted out of the loop over pixels:
//
//   Column column(int x);  Row row(int y);  Result at(Row, Column);
//
// kRegisterCost grows with the size of a Column, and decides how many a thread keeps at once.
#ifndef FUSEGEN_CUDA_SAMPLERS_H_
#define FUSEGEN_CUDA_SAMPLERS_H_

#include <cuda_runtime.h>

#include "../stages.h"

#define FUSEGEN_DEVICE __device__ __forceinline__

namespace fusegen {
namespace {
namespace cuda {

template <class T, int N, int Cost>
struct Sampler {
  using Value = T;
  using Result = Pixel<T, N>;
  enum : int { kChannels = N, kRegisterCost = Cost };
};

template <class In, int ExtraCost = 0, class T = typename In::Value>
using SamplerBase = Sampler<T, In::kChannels, In::kRegisterCost + ExtraCost>;

// Keeps a pointer in registers. Otherwise nvcc works it out again at each use.
template <class T>
FUSEGEN_DEVICE T* held(T* pointer) {
#ifdef __CUDA_ARCH__
  asm volatile("" : "+l"(pointer));
  __builtin_assume(__isGlobal(pointer));
#endif
  return pointer;
}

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
    return Loaded<C>::from(ReadsChroma ? source.bgr_from_yuv(y, x) : source.bgr(y, x));
  }
};

// uint16 and float32 pixels, and four bands of any depth, cast to float.
template <Color C>
struct DeepSampler : Sampler<float, Load<C>::kChannels, 0> {
  using Column = int;
  using Row = int;
  using Result = Pixel<float, Load<C>::kChannels>;
  DeepLoad<C> stage;

  FUSEGEN_DEVICE explicit DeepSampler(const DeepLoad<C>& load) : stage(load) {}
  FUSEGEN_DEVICE Column column(int x) const { return x; }
  FUSEGEN_DEVICE Row row(int y) const { return y; }
  FUSEGEN_DEVICE Result at(Row y, Column x) const {
    const uint8_t* const pixel = stage.source.planes[0].at(y, x);
    return each_channel<Result>([&](int c) {
      const uint8_t* const value = pixel + stage.offset_of(c);
      if (stage.source.depth == FUSEGEN_FLOAT32) return float_at<float>(value);
      const bool is_byte = C == Color::kBgra && stage.source.depth == FUSEGEN_UINT8;
      return is_byte ? float_at<uint8_t>(value) : float_at<uint16_t>(value);
    });
  }
};

// An element-wise stage. `function(pixel, c)` gives channel c of the new pixel.
template <class T, int N, class In, class Function>
struct MapSampler : Sampler<T, N, In::kRegisterCost> {
  using Column = typename In::Column;
  using Row = typename In::Row;
  In in;
  Function function;

  FUSEGEN_DEVICE MapSampler(const In& input, const Function& how) : in(input), function(how) {}
  FUSEGEN_DEVICE Column column(int x) const { return in.column(x); }
  FUSEGEN_DEVICE Row row(int y) const { return in.row(y); }
  FUSEGEN_DEVICE Pixel<T, N> at(const Row& y, const Column& x) const {
    const auto pixel = in.at(y, x);
    return each_channel<Pixel<T, N>>([&](int c) { return function(pixel, c); });
  }
};

// A stage that moves pixels. `index_map.x(x)` and `.y(y)` give the coordinates in the input.
template <class In, class IndexMap>
struct RemapSampler : SamplerBase<In> {
  using Column = typename In::Column;
  using Row = typename In::Row;
  In in;
  IndexMap index_map;

  FUSEGEN_DEVICE RemapSampler(const In& input, const IndexMap& how) : in(input), index_map(how) {}
  FUSEGEN_DEVICE Column column(int x) const { return in.column(index_map.x(x)); }
  FUSEGEN_DEVICE Row row(int y) const { return in.row(index_map.y(y)); }
  FUSEGEN_DEVICE typename In::Result at(const Row& y, const Column& x) const { return in.at(y, x); }
};

struct ShiftedIndex {
  int left, top;

  FUSEGEN_DEVICE int x(int i) const { return i + left; }
  FUSEGEN_DEVICE int y(int i) const { return i + top; }
};

template <Border B>
struct BorderIndex {
  int left, top;
  Size inner;

  FUSEGEN_DEVICE int x(int i) const { return border_pixel(B, i - left, inner.width); }
  FUSEGEN_DEVICE int y(int i) const { return border_pixel(B, i - top, inner.height); }
};

struct MirroredIndex {
  int last;  // below 0 if nothing is mirrored

  FUSEGEN_DEVICE int x(int i) const { return last < 0 ? i : last - i; }
  FUSEGEN_DEVICE int y(int i) const { return i; }
};

struct NearestIndex {
  Resampling resampling;

  FUSEGEN_DEVICE int x(int i) const { return nearest_tap(resampling.x, i); }
  FUSEGEN_DEVICE int y(int i) const { return nearest_tap(resampling.y, i); }
};

template <class In>
struct ConstantPadSampler : SamplerBase<In> {
  template <class Inner>
  struct Taps1D {
    Inner inner;
    bool is_inside;
  };
  using Column = Taps1D<typename In::Column>;
  using Row = Taps1D<typename In::Row>;
  In in;
  BorderIndex<Border::kEdge> nearest;
  typename In::Result fill;

  FUSEGEN_DEVICE ConstantPadSampler(const In& input, const BorderIndex<Border::kEdge>& edge,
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
struct WarpSampler : SamplerBase<In, 1> {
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
