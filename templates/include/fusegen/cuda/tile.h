// What one thread of the sampler's kernel computes and stores. A warp covers kTileWidth columns of
// a few rows.
#ifndef FUSEGEN_CUDA_TILE_H_
#define FUSEGEN_CUDA_TILE_H_

#include "launch.h"
#include "output.h"

namespace fusegen {
namespace {
namespace cuda {

enum : int { kColumns = 4, kTileWidth = kWarpThreads * kColumns };

struct Tile {
  int left, lane, top, bottom;
};

// With few taps, a thread keeps four neighbouring columns and stores vectors.
template <class Sampler, class Tensor>
FUSEGEN_DEVICE void compute_tile(std::true_type, const Sampler& sampler, const Tensor& output,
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
    if (output.template takes_vectors<kColumns>(y, x)) {
      output.store_vectors(y, x, pixels);
      continue;
    }
    FUSEGEN_UNROLL
    for (int i = 0; i < kColumns; ++i) {
      if (x + i <= last) output.store(y, x + i, pixels[i]);
    }
  }
}

// With many taps that would spill, so a thread takes one column at a time, and a warp 32 adjacent
// ones.
template <class Sampler, class Tensor>
FUSEGEN_DEVICE void compute_tile(std::false_type, const Sampler& sampler, const Tensor& output,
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

template <class Sampler, class Tensor>
FUSEGEN_DEVICE void compute_tile(const Sampler& sampler, const Tensor& output, const Tile& tile) {
  compute_tile(std::integral_constant<bool, Sampler::kRegisterCost <= 1>{}, sampler, output, tile);
}

}  // namespace cuda
}  // namespace
}  // namespace fusegen

#endif
