// Reads a cloud a block at a time. Each stage is a short loop of its own, so that one point's
// divisions, probes and stores overlap those of the next.
#ifndef FUSEGEN_LIDAR_CPU_BLOCKS_H_
#define FUSEGEN_LIDAR_CPU_BLOCKS_H_

#include "../voxels.h"
#include "dispatch.h"

namespace fusegen {
namespace {
namespace lidar {
namespace cpu {

constexpr size_t kBlockPoints = 256;

template <int Columns>
class Block {
 public:
  Block(const Settings& settings, bool use_simd) : settings_(settings), use_simd_(use_simd) {
    for (int c = 0; c < Columns; ++c) is_in_order_ &= settings.key_columns[c] == c;
  }

  // Keeps the points that have a cell, or with `KeepsOutside` all that pass the filter.
  template <bool KeepsOutside>
  void load(const Scan& scan, size_t start, fusegen_voxel_counts& counts) {
    const size_t given = minimum(kBlockPoints, scan.sweep.count - start);
    const bool is_plain = is_in_order_ && !scan.is_transformed && !scan.removes_close;
    const size_t count = is_plain ? copy(scan, start, given) : read(scan, start, given);
    use_simd_ ? locate_all_in_simd() : locate_all();
    size_t kept = 0, filtered = 0;
    for (size_t row = 0; row < count; ++row) {
      rows_[kept] = row;
      kept += flags_[row] < (KeepsOutside ? kFilteredBit : kOutsideBit);
      filtered += flags_[row] >= kFilteredBit;
    }
    size_ = kept;
    size_t outside = count - kept - filtered;
    for (size_t i = 0; KeepsOutside && i < kept; ++i) outside += is_outside(i);
    counts.too_close += static_cast<int32_t>(given - count);
    counts.filtered += static_cast<int32_t>(filtered);
    counts.outside_grid += static_cast<int32_t>(outside);
  }

  size_t size() const { return size_; }
  const Point<Columns>& point(size_t i) const { return points_[rows_[i]]; }
  Key key(size_t i) const { return keys_[rows_[i]]; }
  bool is_outside(size_t i) const { return flags_[rows_[i]] & kOutsideBit; }

 private:
  size_t read(const Scan& scan, size_t start, size_t given) {
    size_t count = 0;
    for (size_t i = start; i < start + given; ++i) {
      Point<Columns> point;
      if (!read_point(settings_, scan, i, point)) continue;
      for (int axis = 0; axis < 3; ++axis) planes_[axis][count] = point.at[axis];
      points_[count++] = point;
    }
    return count;
  }

  // What read() does, for a key frame whose first columns are used as they are.
  size_t copy(const Scan& scan, size_t start, size_t count) {
    const size_t width = size_t(settings_.key_width);
    const float* row = scan.sweep.points + start * width;
    for (size_t i = 0; i < count; ++i, row += width) {
      memcpy(points_ + i, row, sizeof *points_);
      for (int axis = 0; axis < 3; ++axis) planes_[axis][i] = row[axis];
    }
    if (const int time = settings_.time_column; time >= 0 && time < Columns) {
      for (size_t i = 0; i < count; ++i) points_[i].at[time] = 0;
    }
    return count;
  }

  // A whole block every time, since a fixed count is vectorised even at -O2.
  void locate_all() {
    const Settings& settings = settings_;
    for (size_t i = 0; i < kBlockPoints; ++i) {
      const uint32_t x = locate(settings, 0, planes_[0][i]), y = locate(settings, 1, planes_[1][i]),
                     z = locate(settings, 2, planes_[2][i]);
      flags_[i] = x | y | z;
      keys_[i] = pack_key(x, y, z);
    }
  }

  // The same loop, compiled again for the wider vectors.
#if FUSEGEN_SIMD && defined(__GNUC__)
  FUSEGEN_SIMD_FUNCTION __attribute__((flatten)) void locate_all_in_simd() { locate_all(); }
#else
  void locate_all_in_simd() { locate_all(); }
#endif

  const Settings settings_;
  const bool use_simd_;
  bool is_in_order_ = true;
  size_t size_ = 0;
  alignas(64) float planes_[3][kBlockPoints] = {};
  Point<Columns> points_[kBlockPoints];
  Key keys_[kBlockPoints];
  uint32_t flags_[kBlockPoints];
  size_t rows_[kBlockPoints];
};

template <int Columns, bool KeepsOutside, class Take>
fusegen_voxel_counts for_each_block(const Cloud& cloud, const fusegen_options* options, Take take) {
  fusegen_voxel_counts counts = {};
  Block<Columns> block(cloud.settings, uses_simd(options));
  for (size_t index = 0; index < cloud.scans; ++index) {
    const Scan scan = cloud.scan(index);
    for (size_t start = 0; start < scan.sweep.count; start += kBlockPoints) {
      block.template load<KeepsOutside>(scan, start, counts);
      take(block);
    }
  }
  return counts;
}

}  // namespace cpu
}  // namespace lidar
}  // namespace
}  // namespace fusegen

#endif
