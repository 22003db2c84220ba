// The samplers of alpha.h and scipy_warp.h, and of torch's float resizes.
#ifndef FUSEGEN_CUDA_FLOAT_SAMPLERS_H_
#define FUSEGEN_CUDA_FLOAT_SAMPLERS_H_

#include "../alpha.h"
#include "../scipy_warp.h"
#include "pillow_tables.h"

namespace fusegen {
namespace {
namespace cuda {

// `In` is a LoadSampler.
template <class In>
struct OverWhiteSampler : SamplerBase<In> {
  using Column = int;
  using Row = int;
  In in;
  bool has_alpha;

  FUSEGEN_DEVICE OverWhiteSampler(const In& input, bool blends) : in(input), has_alpha(blends) {}
  FUSEGEN_DEVICE Column column(int x) const { return x; }
  FUSEGEN_DEVICE Row row(int y) const { return y; }
  FUSEGEN_DEVICE typename In::Result at(Row y, Column x) const {
    const auto pixel = in.at(y, x);
    if (!has_alpha) return pixel;
    const uint8_t alpha = in.source.planes[0].at(y, x)[in.source.channel_offset(3)];
    return each_channel<typename In::Result>(
        [&](int c) { return level_over_white(pixel.channel[c], alpha); });
  }
};

template <class In>
struct ScipyWarpSampler : SamplerBase<In, 2> {
  using Column = ScipyTaps;
  using Row = ScipyTaps;
  In in;
  Affine map;
  Size source;

  FUSEGEN_DEVICE ScipyWarpSampler(const In& input, const Affine& to_source, Size size)
      : in(input), map(to_source), source(size) {}
  FUSEGEN_DEVICE Column column(int x) const { return scipy_taps(x, map.a, map.c, source.width); }
  FUSEGEN_DEVICE Row row(int y) const { return scipy_taps(y, map.e, map.f, source.height); }
  FUSEGEN_DEVICE typename In::Result at(const Row& y, const Column& x) const {
    typename In::Result p[4];
    FUSEGEN_UNROLL
    for (int k = 0; k < 4; ++k) p[k] = in.at(in.row(y.pixel[k / 2]), in.column(x.pixel[k % 2]));
    return each_channel<typename In::Result>([&](int c) {
      return scipy_blend(y, x, [&](int j, int k) { return p[2 * j + k].channel[c]; });
    });
  }
};

// Its tables hold the bits of float weights.
template <class In>
struct TorchFloatSampler : SamplerBase<In, 2> {
  using Column = PillowTable::Entry;
  using Row = PillowTable::Entry;
  using Sums = Pixel<float, In::kChannels>;
  In in;
  PillowTables tables;

  FUSEGEN_DEVICE TorchFloatSampler(const In& input, const PillowTables& taps)
      : in(input), tables(taps) {}
  FUSEGEN_DEVICE Column column(int x) const { return tables.columns.at(x); }
  FUSEGEN_DEVICE Row row(int y) const { return tables.rows.at(y); }
  FUSEGEN_DEVICE typename In::Result at(const Row& y, const Column& x) const {
    const Sums total = sum(y, [&](int j) {
      const auto from = in.row(j);
      return sum(x, [&](int k) { return in.at(from, in.column(k)); });
    });
    return each_channel<typename In::Result>(
        [&](int c) { return stored_as<typename In::Value>(total.channel[c]); });
  }

  template <class Read>
  FUSEGEN_DEVICE static Sums sum(const PillowTable::Entry& taps, const Read& read) {
    Sums sums = each_channel<Sums>([](int) { return -0.f; });
    for (int k = 0; k < taps.count; ++k) {
      const auto pixel = read(taps.first + k);
      const int32_t bits = taps.weight(k);
      float weight;
      memcpy(&weight, &bits, sizeof weight);
      const bool is_fused = k >= first_fused_tap(taps.count);
      sums = each_channel<Sums>([&](int c) {
        const float value = pixel.channel[c], before = sums.channel[c];
        return is_fused ? fmaf(value, weight, before) : before + product(value, weight);
      });
    }
    return sums;
  }
};

template <Filter F, class In>
struct AliasedFloatSampler : SamplerBase<In, 2> {
  enum : int { kTaps = aliased_tap_count(F) };
  using Column = Taps<float, kTaps>;
  using Row = Taps<float, kTaps>;
  using Sums = Pixel<float, In::kChannels>;
  In in;
  Resampling resampling;

  FUSEGEN_DEVICE AliasedFloatSampler(const In& input, const Resampling& how)
      : in(input), resampling(how) {}
  FUSEGEN_DEVICE Column column(int x) const { return aliased_float_taps<kTaps>(resampling.x, x); }
  FUSEGEN_DEVICE Row row(int y) const { return aliased_float_taps<kTaps>(resampling.y, y); }
  FUSEGEN_DEVICE typename In::Result at(const Row& y, const Column& x) const {
    const auto pixel = [&](int j, int k) {
      return in.at(in.row(resampling.y.clamp_index(y.first + j)),
                   in.column(resampling.x.clamp_index(x.first + k)));
    };
    Sums total = zeros();
    if (has_one_pass(F, resampling, In::kChannels)) {
      FUSEGEN_UNROLL
      for (int n = 0; n < 4; ++n) {
        const int j = summed_tap(n) / 2, k = summed_tap(n) % 2;
        add(total, pixel(j, k), product(y.weight[j], x.weight[k]));
      }
    } else {
      FUSEGEN_UNROLL
      for (int j = 0; j < kTaps; ++j) {
        Sums across = zeros();
        FUSEGEN_UNROLL
        for (int k = 0; k < kTaps; ++k)
          add(across, pixel(summed_tap(j), summed_tap(k)), x.weight[summed_tap(k)]);
        add(total, across, y.weight[summed_tap(j)]);
      }
    }
    return each_channel<typename In::Result>(
        [&](int c) { return stored_as<typename In::Value>(total.channel[c]); });
  }

  // Added to these, the first product is only rounded.
  FUSEGEN_DEVICE static Sums zeros() {
    return each_channel<Sums>([](int) { return -0.f; });
  }

  template <class Values>
  FUSEGEN_DEVICE static void add(Sums& sums, const Values& values, float weight) {
    FUSEGEN_UNROLL
    for (int c = 0; c < In::kChannels; ++c)
      sums.channel[c] = fmaf(static_cast<float>(values.channel[c]), weight, sums.channel[c]);
  }
};

}  // namespace cuda
}  // namespace
}  // namespace fusegen

#endif
