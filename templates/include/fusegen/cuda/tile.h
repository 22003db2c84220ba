// What one thread of the sampler's kernel computes and stores. A warp covers kTileWidth columns of
// a few rows.
#ifndef FUSEGEN_CUDA_TILE_H_
#define FUSEGEN_CUDA_TILE_H_

#include "launch.h"

namespace fusegen {
namespace {
namespace cuda {

enum : int { kColumns = 4, kTileWidth = kWarpThreads * kColumns };

template <Layout L, class T, int N>
struct Tensor {
  T* values;
  Size size;

  FUSEGEN_DEVICE T* at(int c, int y, int x) const {
    const ptrdiff_t pixel = static_cast<ptrdiff_t>(y) * size.width + x;
    const ptrdiff_t plane = static_cast<ptrdiff_t>(size.height) * size.width;
    return values + (L == Layout::kChw ? c * plane + pixel : pixel * N + c);
  }

  FUSEGEN_DEVICE void store(int y, int x, const Pixel<T, N>& pixel) const {
    FUSEGEN_UNROLL
    for (int c = 0; c < N; ++c) *at(c, y, x) = pixel.channel[c];
  }

  // Neighbouring pixels, as N vector stores where the row's end and the alignment allow.
  FUSEGEN_DEVICE void store(int y, int x, const Pixel<T, N> (&pixels)[kColumns]) const {
    struct alignas(kColumns * sizeof(T)) Vector {
      T value[kColumns];
    };
    const uintptr_t addresses = reinterpret_cast<uintptr_t>(at(0, y, x)) |
                                reinterpret_cast<uintptr_t>(at(L == Layout::kChw && N > 1, y, x));
    if (x + kColumns > size.width || addresses % sizeof(Vector) != 0) {
      FUSEGEN_UNROLL
      for (int i = 0; i < kColumns; ++i) {
        if (x + i < size.width) store(y, x + i, pixels[i]);
      }
      return;
    }
    FUSEGEN_UNROLL
    for (int v = 0; v < N; ++v) {
      Vector vector;
      FUSEGEN_UNROLL
      for (int i = 0; i < kColumns; ++i) {
        const int n = v * kColumns + i;
        vector.value[i] = L == Layout::kChw ? pixels[i].channel[v] : pixels[n / N].channel[n % N];
      }
      *reinterpret_cast<Vector*>(L == Layout::kChw ? at(v, y, x) : at(0, y, x) + v * kColumns) =
          vector;
    }
  }
};

struct Tile {
  int left, lane, top, bottom;
};

// With few taps, a thread keeps four neighbouring columns and stores vectors.
template <class Sampler, class Output>
FUSEGEN_DEVICE void compute_tile(std::true_type, const Sampler& sampler, const Output& output,
                                 const Tile& tile) {
  const int x = tile.left + tile.lane * kColumns, last = output.size.width - 1;
  if (x > last) return;
  typename Sampler::Column columns[kColumns];
  FUSEGEN_UNROLL
  for (int i = 0; i < kColumns; ++i) columns[i] = sampler.column(minimum(x + i, last));
  FUSEGEN_KEEP_LOOP
  for (int y = tile.top; y < tile.bottom; ++y) {
    const auto row = sampler.row(y);
    typename Sampler::Result pixels[kColumns];
    FUSEGEN_UNROLL
    for (int i = 0; i < kColumns; ++i) pixels[i] = sampler.at(row, columns[i]);
    output.store(y, x, pixels);
  }
}

// With many taps that would spill, so a thread takes one column at a time, and a warp 32 adjacent
// ones.
template <class Sampler, class Output>
FUSEGEN_DEVICE void compute_tile(std::false_type, const Sampler& sampler, const Output& output,
                                 const Tile& tile) {
  const int right = minimum(tile.left + kTileWidth, output.size.width);
  FUSEGEN_KEEP_LOOP
  for (int x = tile.left + tile.lane; x < right; x += kWarpThreads) {
    const auto column = sampler.column(x);
    FUSEGEN_KEEP_LOOP
    for (int y = tile.top; y < tile.bottom; ++y)
      output.store(y, x, sampler.at(sampler.row(y), column));
  }
}

template <class Sampler, class Output>
FUSEGEN_DEVICE void compute_tile(const Sampler& sampler, const Output& output, const Tile& tile) {
  compute_tile(std::integral_constant<bool, Sampler::kRegisterCost <= 1>{}, sampler, output, tile);
}

}  // namespace cuda
}  // namespace
}  // namespace fusegen

#endif
