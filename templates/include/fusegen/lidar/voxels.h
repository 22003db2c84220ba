// What voxelization does to one point and to one voxel, on any device.
#ifndef FUSEGEN_LIDAR_VOXELS_H_
#define FUSEGEN_LIDAR_VOXELS_H_

#include <math.h>
#include <string.h>

#include "elements.h"
#include "hashing.h"
#include "workspace.h"

namespace fusegen {
namespace {
namespace lidar {

enum class Output { kVoxels, kMean, kPillars, kDynamic };

// A point has `Columns` values once they are selected, and becomes `Width` of them.
template <Output O, int Columns, int Width, class T>
struct Form {
  static constexpr Output kOutput = O;
  static constexpr int kColumns = Columns, kWidth = Width;
  using Element = T;
};

// A config's numbers, in the order of fusegen/lidar/lowering.py.
struct Settings {
  int32_t key_width, key_columns[16], sweep_width, sweep_columns[16];
  int32_t max_sweeps, pads_sweeps, removes_close, time_column;
  int32_t filters;
  float keep_above[3], keep_below[3];
  float origin[3], size[3], cells[3];
  int32_t max_points, max_voxels, is_xyz;
  int32_t with_cluster, with_center, with_distance, overwrites_xyz;
  float pillar_size[3], first_center[3];
};

// One scan of a merged cloud.
struct Scan {
  fusegen_sweep sweep;
  bool is_transformed, removes_close;
};

// A cloud as the scans that are merged, in order.
class Cloud {
 public:
  Cloud(const Settings& numbers, const fusegen_cloud* cloud) : settings(numbers), cloud_(cloud) {
    if (!cloud || !is_array<fusegen_sweep>(cloud->sweeps, cloud->sweep_count)) return;
    if (cloud->batch_index < 0 || (cloud->sweep_count && !settings.max_sweeps)) return;
    const size_t max_sweeps = static_cast<size_t>(settings.max_sweeps);
    scans = 1 + (is_padded() ? max_sweeps : minimum(cloud->sweep_count, max_sweeps));
    for (size_t i = 0; i < scans; ++i) {
      if (scan(i).sweep.count > kMaxRows - points) return;
      points += scan(i).sweep.count;
    }
    is_valid = true;
  }

  Scan scan(size_t i) const {
    const bool removes_close = i > 0 && settings.removes_close;
    if (i > 0 && !is_padded()) return {cloud_->sweeps[i - 1], true, removes_close};
    return {{cloud_->points, cloud_->count, {}, 0}, false, removes_close};
  }

  int32_t batch_index() const { return cloud_->batch_index; }
  size_t capacity() const { return minimum(points, static_cast<size_t>(settings.max_voxels)); }

  const Settings& settings;
  size_t scans = 0, points = 0;
  bool is_valid = false;

 private:
  bool is_padded() const { return settings.pads_sweeps && cloud_->sweep_count == 0; }
  const fusegen_cloud* cloud_;
};

template <class F>
fusegen_status check(const Cloud& cloud, const fusegen_voxels* out) {
  if (!cloud.is_valid || !out) return FUSEGEN_BAD_ARGUMENT;
  const size_t rows = cloud.capacity();
  bool is_usable = is_array<typename F::Element>(out->voxels, rows) &&
                   is_array<int32_t>(out->coors, rows) && is_array<int32_t>(out->counts, 1) &&
                   (F::kOutput == Output::kDynamic || is_array<int32_t>(out->num_points, rows));
  for (size_t i = 0; i < cloud.scans; ++i) {
    is_usable &= is_array<float>(cloud.scan(i).sweep.points, cloud.scan(i).sweep.count);
  }
  if (!is_usable) return FUSEGEN_BAD_ARGUMENT;
  return out->capacity < rows ? FUSEGEN_SMALL_OUTPUT : FUSEGEN_OK;
}

template <int Columns>
struct Point {
  float at[Columns];
};

// Returns whether the point is kept. The rotation is rounded before the translation is added.
template <int Columns>
FUSEGEN_SHARED bool read_point(const Settings& settings, const Scan& scan, size_t i,
                               Point<Columns>& point) {
  const float* row =
      scan.sweep.points + i * (scan.is_transformed ? settings.sweep_width : settings.key_width);
  const int32_t* columns = scan.is_transformed ? settings.sweep_columns : settings.key_columns;
  FUSEGEN_UNROLL
  for (int c = 0; c < Columns; ++c) {
    const bool is_time = c > 2 && c == settings.time_column;
    point.at[c] = is_time ? static_cast<float>(scan.sweep.time_lag) : row[columns[c]];
  }
  if (scan.removes_close && fabsf(point.at[0]) < 1 && fabsf(point.at[1]) < 1) return false;
  if (scan.is_transformed) {
    const double x = point.at[0], y = point.at[1], z = point.at[2];
    FUSEGEN_UNROLL
    for (int axis = 0; axis < 3; ++axis) {
      const double* m = scan.sweep.matrix + 4 * axis;
      const double rotated = product(m[0], x) + product(m[1], y) + product(m[2], z);
      point.at[axis] = static_cast<float>(opaque(static_cast<float>(rotated)) + m[3]);
    }
  }
  return true;
}

enum : uint32_t { kOutsideBit = 1u << 30, kFilteredBit = 1u << 31 };

// Returns a coordinate's cell, with kOutsideBit or kFilteredBit set if it fails that test. Branch-
// free, so that a loop over it is vectorised.
FUSEGEN_SHARED uint32_t locate(const Settings& settings, int axis, float x) {
  // The range filter is strict at both ends, and so differs from the grid's own test.
  const uint32_t passes = (x > settings.keep_above[axis]) & (x < settings.keep_below[axis]);
  // A true division: a reciprocal moves the points on a cell's border.
  float cells = quotient(x - settings.origin[axis], settings.size[axis]);
  const uint32_t is_inside = (cells >= 0) & (cells < settings.cells[axis]);
  // NaN and huge values have no int, so they become 0 first.
  uint32_t bits;
  memcpy(&bits, &cells, sizeof bits);
  bits &= 0 - is_inside;
  memcpy(&cells, &bits, sizeof bits);
  return static_cast<uint32_t>(static_cast<int>(cells)) | (1 - is_inside) * kOutsideBit |
         ((1 - passes) & settings.filters) * kFilteredBit;
}

// A key has 21 bits for each of x, y and z. These two sentinels are no valid key.
enum : Key { kFiltered = ~Key{0} - 1, kOutside = ~Key{0} };

FUSEGEN_SHARED int cell_of(Key key, int axis) {
  return static_cast<int>(key >> 21 * axis & 0x1fffff);
}

FUSEGEN_SHARED Key pack_key(uint32_t x, uint32_t y, uint32_t z) {
  return x | Key{y} << 21 | Key{z} << 42;
}

// From the results of locate().
FUSEGEN_SHARED Key key_of(uint32_t x, uint32_t y, uint32_t z) {
  if ((x | y | z) < kOutsideBit) return pack_key(x, y, z);
  return (x | y | z) & kFilteredBit ? kFiltered : kOutside;
}

FUSEGEN_SHARED void write_coors(const Settings& settings, int32_t batch, Key key, int32_t* to) {
  const bool is_cell = key != kOutside;
  const int x = is_cell ? cell_of(key, 0) : -1, z = is_cell ? cell_of(key, 2) : -1;
  to[0] = batch;
  to[1] = settings.is_xyz ? x : z;
  to[2] = is_cell ? cell_of(key, 1) : -1;
  to[3] = settings.is_xyz ? z : x;
}

template <int Columns, class Element>
FUSEGEN_SHARED void write_point(const Point<Columns>& point, Element* to) {
  FUSEGEN_UNROLL
  for (int c = 0; c < Columns; ++c) store_float(point.at[c], to[c]);
}

template <int Width, int Columns>
FUSEGEN_SHARED void accumulate(Point<Width>& sum, const Point<Columns>& point) {
  FUSEGEN_UNROLL
  for (int c = 0; c < Width; ++c) sum.at[c] += point.at[c];
}

template <int Width>
FUSEGEN_SHARED Point<Width> mean_of(Point<Width> sum, int count) {
  FUSEGEN_UNROLL
  for (int c = 0; c < Width; ++c) sum.at[c] = quotient(sum.at[c], static_cast<float>(count));
  return sum;
}

// The point, its offsets from its pillar's mean and centre, and its distance.
template <int Columns, class Element>
FUSEGEN_SHARED void write_decorated(const Settings& settings, Point<Columns> point,
                                    const Point<3>& mean, Key key, Element* to) {
  Element* next = to + Columns;
  if (settings.with_cluster) {
    FUSEGEN_UNROLL
    for (int axis = 0; axis < 3; ++axis) store_float(point.at[axis] - mean.at[axis], *next++);
  }
  if (settings.with_center) {
    FUSEGEN_UNROLL
    for (int axis = 0; axis < 3; ++axis) {
      const float cell = static_cast<float>(cell_of(key, axis));
      const float center = product(cell, settings.pillar_size[axis]) + settings.first_center[axis];
      store_float(point.at[axis] - center, *next++);
      if (settings.overwrites_xyz) point.at[axis] -= center;
    }
  }
  if (settings.with_distance) {
    const float* p = point.at;
    // Fused, as in torch.norm.
    const float squares = fmaf(p[2], p[2], fmaf(p[1], p[1], product(p[0], p[0])));
#ifdef __CUDA_ARCH__
    store_float(__fsqrt_rn(squares), *next);
#else
    store_float(sqrtf(squares), *next);
#endif
  }
  write_point(point, to);
}

}  // namespace lidar
}  // namespace
}  // namespace fusegen

#endif
