// OpenCV's 8-bit bilinear. A thread has two neighbouring columns, which it stores as a vector, and
// four rows, which it loads two at a time. Loading a row again is quicker than keeping it.
#ifndef FUSEGEN_CUDA_BLOCKS_BILINEAR_H_
#define FUSEGEN_CUDA_BLOCKS_BILINEAR_H_

#include "job.h"

namespace fusegen {
namespace {
namespace cuda {

struct alignas(16) BilinearRow {
  int upper, lower;
  uint32_t upper_weight, lower_weight;  // times 2^16
};

struct Bilinear : SharesRows<BilinearRow, 4, 4> {
  enum : int { kTileWidth = 2 * kWarpThreads };
  Resampling resampling;

  explicit Bilinear(const FlatGeometry& flat) : resampling(flat.resampling) {}

  // Pixels are read in pairs.
  static bool takes(const FlatGeometry& flat) { return flat.region.width > 1; }

  struct Column {
    int first;
    uint32_t weights;
  };

  FUSEGEN_DEVICE Column column_at(int x) const {
    const Taps<int, 2> taps = fixed_point(resampling.linear(resampling.x, x, true));
    const uint32_t left = taps.weight[0], right = taps.weight[1];
    // The last pixel has all the weight, and is the second of its pair.
    if (taps.first == resampling.x.from - 1) return {taps.first - 1, left << 16};
    return {taps.first, left | right << 16};
  }

  FUSEGEN_DEVICE BilinearRow row_at(int y) const {
    const Axis& axis = resampling.y;
    const Taps<int, 2> taps = fixed_point(resampling.linear(axis, y, false));
    const uint32_t upper = taps.weight[0], lower = taps.weight[1];
    return {axis.clamp_index(taps.first), axis.clamp_index(taps.first + (lower != 0)), upper << 16,
            lower << 16};
  }

  template <class Reader, class Writer>
  FUSEGEN_DEVICE void run(const Reader& reader, const Part& part, const Writer& writer) const {
    const BilinearRow* const rows = share_rows(part, [&](int y) { return row_at(y); });
    const int x = part.tile_left + 2 * lane(), top = part.tile_top + warp_index() * kRows;
    const Column columns[2] = {column_at(part.column(x)), column_at(part.column(x + 1))};
    __syncthreads();
    const bool has_left = part.has_column(x), has_right = part.has_column(x + 1);
    if (!has_left && !has_right) return;
    const bool is_pair = has_left && has_right && writer.stores_pairs;

    // linear_blend_rows, with its shifts by 16 in the multiplications.
    using Sums = uint32_t[2][Reader::kChannels];
    const auto add_row = [&](int y, uint32_t weight, Sums& sums) {
      FUSEGEN_UNROLL
      for (int i = 0; i < 2; ++i) {
        uint32_t across[Reader::kChannels];
        reader.blend(y, columns[i].first, columns[i].weights, across);
        FUSEGEN_UNROLL
        for (int c = 0; c < Reader::kChannels; ++c) sums[i][c] += __umulhi(across[c] >> 4, weight);
      }
    };
    FUSEGEN_KEEP_LOOP
    for (int j = 0; j < kRows; j += 2) {
      const BilinearRow row[2] = {rows[j], rows[j + 1]};
      Sums sums[2] = {};
      // At an odd whole ratio no lower row has a weight. All threads of a warp take one branch, and
      // each branch has all its loads in flight together.
      if (row[0].lower_weight | row[1].lower_weight) {
        FUSEGEN_UNROLL
        for (int u = 0; u < 2; ++u) {
          add_row(row[u].upper, row[u].upper_weight, sums[u]);
          add_row(row[u].lower, row[u].lower_weight, sums[u]);
        }
      } else {
        FUSEGEN_UNROLL
        for (int u = 0; u < 2; ++u) add_row(row[u].upper, row[u].upper_weight, sums[u]);
      }
      FUSEGEN_UNROLL
      for (int u = 0; u < 2; ++u) {
        const int y = top + j + u;
        if (!part.has_row(y)) continue;
        typename Writer::Values pixels[2];
        FUSEGEN_UNROLL
        for (int i = 0; i < 2; ++i)
          pixels[i] = writer.values([&](int c) { return (sums[u][i][c] + 2) >> 2; });
        if (is_pair) {
          writer.store_vectors(y, x, pixels);
        } else {
          if (has_left) writer.store(y, x, pixels[0]);
          if (has_right) writer.store(y, x + 1, pixels[1]);
        }
      }
    }
  }
};

}  // namespace cuda
}  // namespace
}  // namespace fusegen

#endif
