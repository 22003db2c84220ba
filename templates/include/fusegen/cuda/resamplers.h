// The samplers of a resize, one for each method.
#ifndef FUSEGEN_CUDA_RESAMPLERS_H_
#define FUSEGEN_CUDA_RESAMPLERS_H_

#include "pillow_tables.h"
#include "samplers.h"

namespace fusegen {
namespace {
namespace cuda {

// The arithmetic of the filters with a fixed number of taps, for each element type.
template <class T>
struct Blend;

template <>
struct Blend<uint8_t> {
  using Weight = int;
  using Intermediate = int32_t;

  template <int N>
  FUSEGEN_DEVICE static Taps<int, N> weights(const Taps<float, N>& taps) {
    return fixed_point(taps);
  }
  template <int N>
  FUSEGEN_DEVICE static int32_t horizontal(const uint8_t (&value)[N], const int (&weight)[N]) {
    int32_t sum = 0;
    FUSEGEN_UNROLL
    for (int k = 0; k < N; ++k) sum += value[k] * weight[k];
    return sum;
  }
  FUSEGEN_DEVICE static uint8_t vertical(const int32_t (&row)[2], const int (&weight)[2], int,
                                         int) {
    return linear_blend_rows(linear_intermediate(row[0]), linear_intermediate(row[1]),
                             static_cast<int16_t>(weight[0]), static_cast<int16_t>(weight[1]));
  }
  FUSEGEN_DEVICE static uint8_t vertical(const int32_t (&row)[4], const int (&weight)[4], int index,
                                         int values) {
    return cubic_blend_rows(row, weight, index < vector_body(values, kCubicLanes));
  }
  FUSEGEN_DEVICE static uint8_t vertical(const int32_t (&row)[8], const int (&weight)[8], int,
                                         int) {
    return fixed_blend_rows(row, weight);
  }
};

template <>
struct Blend<float> {
  using Weight = float;
  using Intermediate = float;

  template <int N>
  FUSEGEN_DEVICE static Taps<float, N> weights(const Taps<float, N>& taps) {
    return taps;
  }
  template <int N>
  FUSEGEN_DEVICE static float horizontal(const float (&value)[N], const float (&weight)[N]) {
    return float_sum(value, weight, false);
  }
  template <int N>
  FUSEGEN_DEVICE static float vertical(const float (&row)[N], const float (&weight)[N], int index,
                                       int values) {
    return float_sum(row, weight, N > 2 && index < vector_body(values, kFloatLanes));
  }
};

template <int N>
FUSEGEN_DEVICE Taps<float, N> float_taps(const Resampling&, const Axis& axis, int i, bool) {
  return FilterTaps<N>::at(axis, i);
}

template <>
FUSEGEN_DEVICE Taps<float, 2> float_taps<2>(const Resampling& resampling, const Axis& axis, int i,
                                            bool is_column) {
  return resampling.linear(axis, i, is_column);
}

// Bilinear, bicubic and lanczos: N taps each way.
template <int N, class In>
struct TapSampler : SamplerBase<In, N / 2> {
  using Arithmetic = Blend<typename In::Value>;
  template <class Inner>
  struct Taps1D {
    Inner inner[N];
    Taps<typename Arithmetic::Weight, N> taps;
    int index;
  };
  using Column = Taps1D<typename In::Column>;
  using Row = Taps1D<typename In::Row>;
  In in;
  Resampling resampling;

  FUSEGEN_DEVICE TapSampler(const In& input, const Resampling& how) : in(input), resampling(how) {}

  FUSEGEN_DEVICE Column column(int x) const {
    Column place;
    place.index = x;
    place.taps = Arithmetic::weights(float_taps<N>(resampling, resampling.x, x, true));
    FUSEGEN_UNROLL
    for (int k = 0; k < N; ++k)
      place.inner[k] = in.column(resampling.x.clamp_index(place.taps.first + k));
    return place;
  }

  FUSEGEN_DEVICE Row row(int y) const {
    Row place;
    place.index = y;
    place.taps = Arithmetic::weights(float_taps<N>(resampling, resampling.y, y, false));
    FUSEGEN_UNROLL
    for (int k = 0; k < N; ++k)
      place.inner[k] = in.row(resampling.y.clamp_index(place.taps.first + k));
    return place;
  }

  FUSEGEN_DEVICE typename In::Result at(const Row& y, const Column& x) const {
    constexpr int kChannels = In::kChannels;
    typename Arithmetic::Intermediate rows[kChannels][N] = {};
    // `rows` is a shift register, so that every index is a constant and all stay in registers.
    const auto add_row = [&](const typename In::Row& from) {
      typename In::Value values[kChannels][N];
      FUSEGEN_UNROLL
      for (int k = 0; k < N; ++k) {
        const auto pixel = in.at(from, x.inner[k]);
        FUSEGEN_UNROLL
        for (int c = 0; c < kChannels; ++c) values[c][k] = pixel.channel[c];
      }
      // OpenCV leaves out bilinear's tap beyond the last column. An infinity times 0 would be NaN.
      if (N == 2 && std::is_same<typename In::Value, float>::value &&
          x.taps.first + 1 == resampling.x.from) {
        FUSEGEN_UNROLL
        for (int c = 0; c < kChannels; ++c) values[c][1] = 0;
      }
      FUSEGEN_UNROLL
      for (int c = 0; c < kChannels; ++c) {
        FUSEGEN_UNROLL
        for (int j = 1; j < N; ++j) rows[c][j - 1] = rows[c][j];
        rows[c][N - 1] = Arithmetic::horizontal(values[c], x.taps.weight);
      }
    };
    if (N <= (std::is_same<typename In::Value, float>::value ? 2 : 4)) {
      FUSEGEN_UNROLL
      for (int j = 0; j < N; ++j) add_row(y.inner[j]);
    } else {
      // Unrolled, lanczos would spill, and so would bicubic on floats.
      FUSEGEN_KEEP_LOOP
      for (int j = 0; j < N; ++j) add_row(in.row(resampling.y.clamp_index(y.taps.first + j)));
    }
    return each_channel<typename In::Result>([&](int c) {
      return Arithmetic::vertical(rows[c], y.taps.weight, x.index * kChannels + c,
                                  resampling.x.to * kChannels);
    });
  }
};

template <class In>
struct BlockSampler : SamplerBase<In, 2> {
  using Column = int;
  using Row = int;
  In in;
  Block block;
  int width;

  FUSEGEN_DEVICE BlockSampler(const In& input, const Resampling& how)
      : in(input), block(how.block()), width(how.x.to) {}
  FUSEGEN_DEVICE Column column(int x) const { return x; }
  FUSEGEN_DEVICE Row row(int y) const { return y; }

  FUSEGEN_DEVICE typename In::Result at(Row y, Column x) const {
    const bool in_pairs = adds_in_pairs(block, In::kChannels, x, width);
    BlockSum<typename In::Value> sums[In::kChannels];
    for (int j = 0; j < block.height; ++j) {
      const auto from = in.row(y * block.height + j);
      for (int k = 0; k < block.width; ++k) {
        const auto pixel = in.at(from, in.column(x * block.width + k));
        FUSEGEN_UNROLL
        for (int c = 0; c < In::kChannels; ++c) {
          sums[c].add(pixel.channel[c], j * block.width + k, block, in_pairs);
        }
      }
    }
    return each_channel<typename In::Result>([&](int c) { return sums[c].mean(block); });
  }
};

// A horizontal sum inside a vertical one, over ranges that vary. `Sum` gives the arithmetic.
template <class Sum, class In, class Range>
FUSEGEN_DEVICE typename In::Result sum_over(const In& in, const Range& y, const Range& x) {
  typename Sum::Type total[In::kChannels] = {};
  for (int j = 0; j < y.count; ++j) {
    const auto from = in.row(y.first + j);
    typename Sum::Type horizontal[In::kChannels] = {};
    for (int k = 0; k < x.count; ++k) {
      const auto pixel = in.at(from, in.column(x.first + k));
      FUSEGEN_UNROLL
      for (int c = 0; c < In::kChannels; ++c)
        horizontal[c] += Sum::term(pixel.channel[c], x.weight(k));
    }
    FUSEGEN_UNROLL
    for (int c = 0; c < In::kChannels; ++c)
      total[c] += Sum::term(Sum::intermediate(horizontal[c]), y.weight(j));
  }
  return each_channel<typename In::Result>([&](int c) { return Sum::finish(total[c]); });
}

template <class In>
struct AreaSampler : SamplerBase<In, 2> {
  using Column = AreaTaps;
  using Row = AreaTaps;
  struct Sum {
    using Type = float;
    FUSEGEN_DEVICE static float term(float value, float weight) { return product(value, weight); }
    FUSEGEN_DEVICE static float intermediate(float sum) { return sum; }
    FUSEGEN_DEVICE static typename In::Value finish(float sum) {
      return stored_as<typename In::Value>(sum);
    }
  };
  In in;
  Resampling resampling;

  FUSEGEN_DEVICE AreaSampler(const In& input, const Resampling& how) : in(input), resampling(how) {}
  FUSEGEN_DEVICE Column column(int x) const { return area_taps(resampling.x, x); }
  FUSEGEN_DEVICE Row row(int y) const { return area_taps(resampling.y, y); }
  FUSEGEN_DEVICE typename In::Result at(const Row& y, const Column& x) const {
    return sum_over<Sum>(in, y, x);
  }
};

template <class In>
struct PillowSampler : SamplerBase<In, 2> {
  using Column = PillowTable::Entry;
  using Row = PillowTable::Entry;
  struct Sum {
    using Type = uint32_t;
    FUSEGEN_DEVICE static uint32_t term(uint32_t value, int32_t weight) { return value * weight; }
    FUSEGEN_DEVICE static uint8_t intermediate(uint32_t sum) { return from_fixed(sum); }
    FUSEGEN_DEVICE static uint8_t finish(uint32_t sum) { return from_fixed(sum); }
  };
  In in;
  PillowTables tables;

  FUSEGEN_DEVICE PillowSampler(const In& input, const PillowTables& taps)
      : in(input), tables(taps) {}
  FUSEGEN_DEVICE Column column(int x) const { return tables.columns.at(x); }
  FUSEGEN_DEVICE Row row(int y) const { return tables.rows.at(y); }
  FUSEGEN_DEVICE typename In::Result at(const Row& y, const Column& x) const {
    return sum_over<Sum>(in, y, x);
  }
};

}  // namespace cuda
}  // namespace
}  // namespace fusegen

#endif
