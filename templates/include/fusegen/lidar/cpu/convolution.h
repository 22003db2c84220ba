// A submanifold layer as a gather: each site's sums stay in registers until they are stored.
#ifndef FUSEGEN_LIDAR_CPU_CONVOLUTION_H_
#define FUSEGEN_LIDAR_CPU_CONVOLUTION_H_

#include <algorithm>
#include <cmath>

#include "../sparse.h"
#include "dispatch.h"

namespace fusegen {
namespace {
namespace lidar {
namespace cpu {

// To [taps][in][width] and a row of biases. Batch norm is folded in double, and rounded once.
inline fusegen_status pack_layer(const fusegen_weights* weights, const fusegen_layer* layer) {
  if (!is_valid(layer) || !weights || !weights->weight) return FUSEGEN_BAD_ARGUMENT;
  const size_t width = fusegen_packed_width(layer);
  const size_t inputs = size_t(layer->taps) * layer->in_channels;
  std::fill_n(layer->packed, fusegen_packed_floats(layer), 0.f);
  for (int out = 0; out < layer->out_channels; ++out) {
    const auto of = [out](const float* values, double absent) {
      return values ? values[out] : absent;
    };
    const double variance = weights->variance ? weights->variance[out] + weights->epsilon : 1;
    if (!(variance > 0)) return FUSEGEN_BAD_ARGUMENT;
    const double scale = of(weights->gamma, 1) / std::sqrt(variance);
    for (size_t i = 0; i < inputs; ++i) {
      layer->packed[i * width + out] =
          static_cast<float>(weights->weight[out * inputs + i] * scale);
    }
    const double bias = product(of(weights->bias, 0) - of(weights->mean, 0), scale);
    layer->packed[inputs * width + out] = static_cast<float>(bias + of(weights->beta, 0));
  }
  return FUSEGEN_OK;
}

// The inputs and weights of one output site.
template <class Element>
struct Gather {
  const Element* input;
  const float *weights, *biases;
  size_t channels, width;
  bool relu;
  const int32_t* neighbours;
  const int* taps;  // Those that have a neighbour.
  int count;

  const Element* values(int i) const { return input + neighbours[taps[i]] * channels; }
  const float* matrix(int i) const { return weights + taps[i] * channels * width; }
};

struct PortableSums {
  // Outputs `first` to `first + N`.
  template <int N, class Element>
  static void compute(const Gather<Element>& site, size_t first, Element* to) {
    float sums[N], products[N];
    std::copy_n(site.biases + first, N, sums);
    for (int i = 0; i < site.count; ++i) {
      const Element* values = site.values(i);
      for (size_t c = 0; c < site.channels; ++c) {
        const float x = load_float(values[c]), *weights = site.matrix(i) + c * site.width + first;
        for (int k = 0; k < N; ++k) products[k] = x * weights[k];
#ifdef __GNUC__
        // Like opaque(), but once for the whole array, which lets both loops be vectorised.
        __asm__("" : "+m"(products));
#endif
        for (int k = 0; k < N; ++k) sums[k] += products[k];
      }
    }
    for (int k = 0; k < N; ++k) store_float(activated(sums[k], site.relu), to[k]);
  }
};

#if FUSEGEN_SIMD
struct SimdSums {
  template <int N, class Element>
  static FUSEGEN_SIMD_FUNCTION void compute(const Gather<Element>& site, size_t first,
                                            Element* to) {
    using namespace simd;
    constexpr int kVectors = N / kFloats;
    Floats sums[kVectors];
    FUSEGEN_SIMD_UNROLL
    for (int k = 0; k < kVectors; ++k) sums[k] = load_floats(site.biases + first + k * kFloats);
    for (int i = 0; i < site.count; ++i) {
      const Element* values = site.values(i);
      const float* matrix = site.matrix(i) + first;
      for (size_t c = 0; c < site.channels; ++c) {
        const Floats x = load_splat(values + c);
        FUSEGEN_SIMD_UNROLL
        for (int k = 0; k < kVectors; ++k) {
          sums[k] = add(sums[k], multiply(x, load_floats(matrix + c * site.width + k * kFloats)));
        }
      }
    }
    FUSEGEN_SIMD_UNROLL
    for (int k = 0; k < kVectors; ++k) {
      store_floats(to + k * kFloats, site.relu ? relu(sums[k]) : sums[k]);
    }
  }
};
#endif

template <class Sums, class Element>
void convolve_rows(size_t rows, const int32_t* table, const fusegen_layer layer,
                   const fusegen_features& features) {
  const size_t width = fusegen_packed_width(&layer), outputs = size_t(layer.out_channels);
  int taps[kMaxTaps];
  Gather<Element> site = {static_cast<const Element*>(features.input),
                          layer.packed,
                          layer.packed + fusegen_packed_floats(&layer) - width,
                          size_t(layer.in_channels),
                          width,
                          layer.relu != 0,
                          table,
                          taps,
                          0};
  auto* to = static_cast<Element*>(features.output);
  for (size_t row = 0; row < rows; ++row, site.neighbours += layer.taps, to += outputs) {
    int count = 0;
    for (int tap = 0; tap < layer.taps; ++tap) {
      taps[count] = tap;
      count += site.neighbours[tap] >= 0;
    }
    site.count = count;
    size_t done = 0;
    for (; done + 32 <= outputs; done += 32) Sums::template compute<32>(site, done, to + done);
    for (; done + 16 <= outputs; done += 16) Sums::template compute<16>(site, done, to + done);
    if (done < outputs) {
      Element tail[16];
      Sums::template compute<16>(site, done, tail);
      std::copy_n(tail, outputs - done, to + done);
    }
  }
}

inline fusegen_status convolve(const fusegen_sites* sites, const fusegen_neighbours* map,
                               const fusegen_layer* layer, const fusegen_features* features,
                               [[maybe_unused]] const fusegen_options* options) {
  if (!can_convolve(sites, map, layer, features)) return FUSEGEN_BAD_ARGUMENT;
  const bool is_half = features->is_half;
  auto run = is_half ? convolve_rows<PortableSums, uint16_t> : convolve_rows<PortableSums, float>;
#if FUSEGEN_SIMD
  if (uses_simd(options)) {
    run = is_half ? convolve_rows<SimdSums, uint16_t> : convolve_rows<SimdSums, float>;
  }
#endif
  run(rows_of(*sites), map->table, *layer, *features);
  return FUSEGEN_OK;
}

}  // namespace cpu
}  // namespace lidar
}  // namespace
}  // namespace fusegen

#endif
