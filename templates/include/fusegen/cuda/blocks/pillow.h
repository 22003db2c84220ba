// A horizontal and a vertical pass with tables of taps, each rounded to 8 bits: Pillow's resize. A
// block filters each source row of its 32 columns once, into shared memory.
#ifndef FUSEGEN_CUDA_BLOCKS_PILLOW_H_
#define FUSEGEN_CUDA_BLOCKS_PILLOW_H_

#include "job.h"

namespace fusegen {
namespace {
namespace cuda {

struct Pillow {
  enum : int { kWarps = 8, kTileWidth = kWarpThreads, kTileHeight = 32 };
  PillowTables tables;
  double row_scale;

  explicit Pillow(const FlatGeometry& flat)
      : tables(flat.tables), row_scale(flat.resampling.y.scale) {}

  static bool takes(const FlatGeometry& flat) {
    return Pillow(flat).shared_bytes(1) <= kMaxSharedBytes;
  }

  // Tall tiles share more source rows. Short ones keep a GPU busy on a small batch.
  static int tile_height(int64_t blocks) { return blocks < 512 ? int{kWarps} : kTileHeight; }

  // The last row's taps start at most this far below the first's, and are read in fours.
  size_t shared_bytes(int height) const {
    const size_t rows =
        static_cast<size_t>((height - 1) * row_scale) + 2 + tables.rows.padded_taps();
    return rows * kTileWidth * sizeof(uint32_t);
  }

  template <class Reader, class Writer>
  FUSEGEN_DEVICE void run(const Reader& reader, const Part& part, const Writer& writer) const {
    const int x = part.tile_left + lane();
    const int first_row = tables.rows.at(part.row(part.top)).first;
    const PillowTable::Entry last = tables.rows.at(part.row(part.bottom));
    // A word for each pixel. This thread's column starts here.
    uint32_t* const between = shared_memory<uint32_t>() + lane();
    filter_rows(reader, tables.columns.at(part.column(x)), first_row, last.first + last.count,
                between);
    __syncthreads();
    if (!part.has_column(x)) return;

    FUSEGEN_KEEP_LOOP
    for (int y = part.top + warp_index(); y < part.bottom; y += kWarps) {
      const PillowTable::Entry row = tables.rows.at(y + part.to_row);
      const uint32_t* const from = between + (row.first - first_row) * kTileWidth;
      uint32_t sum[Reader::kChannels] = {};
      FUSEGEN_KEEP_LOOP
      for (int k = 0; k < row.count; k += 4) {
        const PillowTable::Four weights = row.four_from(k);
        FUSEGEN_UNROLL
        for (int n = 0; n < 4; ++n) {
          // Past the last tap this may be garbage, but its weight is 0.
          const uint32_t pixel = from[(k + n) * kTileWidth];
          FUSEGEN_UNROLL
          for (int c = 0; c < Reader::kChannels; ++c)
            sum[c] += byte_of(pixel, c) * weights.weight[n];
        }
      }
      writer.store(y, x, writer.values([&](int c) { return from_fixed(sum[c]); }));
    }
  }

  template <class Reader>
  FUSEGEN_DEVICE static void filter_rows(const Reader& reader, const PillowTable::Entry& column,
                                         int first_row, int end_row, uint32_t* between) {
    constexpr int kTogether = Reader::kRowsTogether, kChannels = Reader::kChannels;
    FUSEGEN_KEEP_LOOP
    for (int y = first_row + warp_index() * kTogether; y < end_row; y += kWarps * kTogether) {
      uint32_t sum[kTogether][kChannels] = {};
      FUSEGEN_KEEP_LOOP
      for (int k = 0; k < column.count; k += 4) {
        const PillowTable::Four weights = column.four_from(k);
        FUSEGEN_UNROLL
        for (int u = 0; u < kTogether; ++u) {
          const auto quad =
              reader.quad(minimum(y + u, end_row - 1), column.first + k, column.count - k);
          FUSEGEN_UNROLL
          for (int n = 0; n < 4 * kChannels; ++n) {
            const int tap = n / kChannels, c = n % kChannels;
            sum[u][c] += quad.level(tap, c) * weights.weight[tap];
          }
        }
      }
      FUSEGEN_UNROLL
      for (int u = 0; u < kTogether; ++u) {
        uint32_t pixel = 0;
        FUSEGEN_UNROLL
        for (int c = 0; c < kChannels; ++c) pixel |= uint32_t{from_fixed(sum[u][c])} << 8 * c;
        if (y + u < end_row) between[(y + u - first_row) * kTileWidth] = pixel;
      }
    }
  }
};

}  // namespace cuda
}  // namespace
}  // namespace fusegen

#endif
