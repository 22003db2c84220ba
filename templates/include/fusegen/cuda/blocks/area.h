// OpenCV's 8-bit area filter, shrinking. A thread has one column of four rows, and reads each
// source row four pixels at a time.
#ifndef FUSEGEN_CUDA_BLOCKS_AREA_H_
#define FUSEGEN_CUDA_BLOCKS_AREA_H_

#include "job.h"

namespace fusegen {
namespace {
namespace cuda {

// Rounds half to even, as stored_as<uint8_t> does, and with no conversion. The mean is not
// negative.
FUSEGEN_DEVICE float nearest_level(float mean) {
  return (fminf(mean, 255.f) + 8388608.f) - 8388608.f;
}

// At whole ratios: an integer sum over a block of pixels.
struct BlockMean {
  enum : int { kWarps = 4, kRows = 4, kTileWidth = kWarpThreads, kTileHeight = kWarps * kRows };
  Block block;
  float bias;  // Halving rounds half up.

  explicit BlockMean(const FlatGeometry& flat)
      : block(flat.resampling.block()), bias(block.is_halving() ? 0.125f : 0.f) {}

  static int tile_height(int64_t) { return kTileHeight; }
  static size_t shared_bytes(int) { return 0; }

  template <class Reader, class Writer>
  FUSEGEN_DEVICE void run(const Reader& reader, const Part& part, const Writer& writer) const {
    constexpr int kTogether = Reader::kRowsTogether;
    const int x = part.tile_left + lane(), top = part.tile_top + warp_index() * kRows;
    if (!part.has_column(x)) return;
    const int first = part.column(x) * block.width;
    FUSEGEN_KEEP_LOOP
    for (int y = top; y < top + kRows; y += kTogether) {
      uint32_t sum[kTogether][Reader::kChannels] = {};
      FUSEGEN_KEEP_LOOP
      for (int k = 0; k < block.width; k += 4) {
        FUSEGEN_KEEP_LOOP
        for (int j = 0; j < block.height; ++j) {
          FUSEGEN_UNROLL
          for (int u = 0; u < kTogether; ++u) {
            const int count = block.width - k;
            reader.quad(part.row(y + u) * block.height + j, first + k, count)
                .add_first(count, sum[u]);
          }
        }
      }
      FUSEGEN_UNROLL
      for (int u = 0; u < kTogether; ++u) {
        if (!part.has_row(y + u)) continue;
        writer.store(y + u, x, writer.values([&](int c) {
          return nearest_level(fmaf(static_cast<float>(sum[u][c]), block.inverse_area, bias));
        }));
      }
    }
  }
};

// At other ratios: float sums, in OpenCV's order. A tap that does not exist adds 0.
struct Area : SharesRows<AreaTaps, 4, 4> {
  enum : int { kTileWidth = kWarpThreads };
  Axis columns, rows;

  explicit Area(const FlatGeometry& flat) : columns(flat.resampling.x), rows(flat.resampling.y) {}

  template <class Reader, class Writer>
  FUSEGEN_DEVICE void run(const Reader& reader, const Part& part, const Writer& writer) const {
    const AreaTaps* const row_taps = share_rows(part, [&](int y) { return area_taps(rows, y); });
    const int x = part.tile_left + lane(), top = part.tile_top + warp_index() * kRows;
    const AreaTaps column = area_taps(columns, part.column(x));
    __syncthreads();
    if (!part.has_column(x)) return;

    constexpr int kTogether = Reader::kRowsTogether, kChannels = Reader::kChannels;
    FUSEGEN_KEEP_LOOP
    for (int i = 0; i < kRows; i += kTogether) {
      const AreaTaps* const row = row_taps + i;
      float total[kTogether][kChannels] = {};
      int most_rows = 0;
      FUSEGEN_UNROLL
      for (int u = 0; u < kTogether; ++u) most_rows = maximum(most_rows, row[u].count);
      FUSEGEN_KEEP_LOOP
      for (int j = 0; j < most_rows; ++j) {
        float line[kTogether][kChannels] = {};
        FUSEGEN_KEEP_LOOP
        for (int k = 0; k < column.count; k += 4) {
          FUSEGEN_UNROLL
          for (int u = 0; u < kTogether; ++u) {
            const int y = row[u].first + minimum(j, row[u].count - 1);
            const auto quad = reader.quad(y, column.first + k, column.count - k);
            FUSEGEN_UNROLL
            for (int n = 0; n < 4 * kChannels; ++n) {
              const int tap = n / kChannels, c = n % kChannels;
              line[u][c] += product(quad.as_float(tap, c), weight_or_zero(column, k + tap));
            }
          }
        }
        FUSEGEN_UNROLL
        for (int u = 0; u < kTogether; ++u) {
          const float weight = weight_or_zero(row[u], j);
          FUSEGEN_UNROLL
          for (int c = 0; c < kChannels; ++c) total[u][c] += product(line[u][c], weight);
        }
      }
      FUSEGEN_UNROLL
      for (int u = 0; u < kTogether; ++u) {
        const int y = top + i + u;
        if (!part.has_row(y)) continue;
        writer.store(y, x, writer.values([&](int c) { return nearest_level(total[u][c]); }));
      }
    }
  }

  FUSEGEN_DEVICE static float weight_or_zero(const AreaTaps taps, int k) {
    return k < taps.count ? taps.weight(k) : 0.f;
  }
};

}  // namespace cuda
}  // namespace
}  // namespace fusegen

#endif
