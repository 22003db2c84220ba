// OpenCV's warpAffine. A thread has one column of two rows.
#ifndef FUSEGEN_CUDA_BLOCKS_WARP_H_
#define FUSEGEN_CUDA_BLOCKS_WARP_H_

#include "job.h"

namespace fusegen {
namespace {
namespace cuda {

struct AffineWarp : SharesRows<WarpTerm, 4, 2> {
  enum : int { kTileWidth = kWarpThreads };
  Affine to_source;
  Size source;
  uint32_t fill[3];

  explicit AffineWarp(const FlatGeometry& flat)
      : to_source(flat.to_source),
        source{flat.region.width, flat.region.height},
        fill{flat.warp_fill[0], flat.warp_fill[1], flat.warp_fill[2]} {}

  // Pixels are read two by two.
  static bool takes(const FlatGeometry& flat) {
    return flat.region.width > 1 && flat.region.height > 1;
  }

  // Two neighbours inside the image, and their weights in 16 bits each.
  struct Window {
    int first;
    uint32_t weights;

    FUSEGEN_DEVICE uint32_t low() const { return weights & 0xffff; }
    FUSEGEN_DEVICE uint32_t high() const { return weights >> 16; }
  };

  // At an edge the window moves inside, and the tap outside loses its weight.
  FUSEGEN_DEVICE static Window window_at(WarpTap tap, int length) {
    const int first = clamped(tap.pixel, 0, length - 2), moved = first - tap.pixel;
    const uint32_t both = (kWarpUnit - tap.fraction) | tap.fraction << 16;
    return {first, moved == 0 ? both : moved == 1 ? both >> 16 : moved == -1 ? both << 16 : 0};
  }

  template <class Reader, class Writer>
  FUSEGEN_DEVICE void run(const Reader& reader, const Part& part, const Writer& writer) const {
    const WarpTerm* const rows = share_rows(part, [&](int y) { return warp_row(to_source, y); });
    const int x = part.tile_left + lane(), top = part.tile_top + warp_index() * kRows;
    const WarpTerm column = warp_column(to_source, part.column(x));
    __syncthreads();
    if (!part.has_column(x)) return;

    constexpr int kChannels = Reader::kChannels;
    typename Writer::Values pixels[kRows];
    FUSEGEN_UNROLL
    for (int u = 0; u < kRows; ++u) {
      const Window across = window_at(warp_tap(rows[u].x, column.x), source.width);
      const Window down = window_at(warp_tap(rows[u].y, column.y), source.height);
      uint32_t upper[kChannels], lower[kChannels];
      reader.blend(down.first, across.first, across.weights, upper);
      reader.blend(down.first + 1, across.first, across.weights, lower);
      // The fill has the weight that the image lacks.
      const uint32_t outside =
          kWarpUnit * kWarpUnit - dot_low(across.weights, 0x0101) * (down.low() + down.high());
      pixels[u] = writer.values([&](int c) {
        const uint32_t filled =
            (reader.is_reversed() ? fill[kChannels - 1 - c] : fill[c]) * outside;
        return (upper[c] * down.low() + lower[c] * down.high() + filled + 512) >> (2 * kWarpBits);
      });
    }
    FUSEGEN_UNROLL
    for (int u = 0; u < kRows; ++u) {
      if (part.has_row(top + u)) writer.store(top + u, x, pixels[u]);
    }
  }
};

}  // namespace cuda
}  // namespace
}  // namespace fusegen

#endif
