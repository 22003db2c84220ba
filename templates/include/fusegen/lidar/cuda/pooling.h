// RoI-aware pooling. No float is added atomically, so gradients are the same on every run.
#ifndef FUSEGEN_LIDAR_CUDA_POOLING_H_
#define FUSEGEN_LIDAR_CUDA_POOLING_H_

#include "../pooling.h"
#include "ordering.h"

namespace fusegen {
namespace {
namespace lidar {
namespace cuda {

struct CellScratch {
  CellScratch(BumpAllocator& allocator, const fusegen_rois& rois)
      : scan_scratch(allocator.take<int32_t>(scan_scratch_size(cells_of(rois) + 1))) {}

  int32_t* scan_scratch;
};

struct WriteRotation {
  fusegen_rois rois;
  float* rotations;

  __device__ void operator()(size_t box) const { write_rotation(rois, box, rotations); }
};

// One point and one box. The first pass counts a cell's points, and the second lists them.
struct AssignToCell {
  fusegen_rois rois;
  fusegen_assignment cells;
  bool is_counting;

  __device__ void operator()(size_t i) const {
    const size_t box = i / rois.point_count, point = i % rois.point_count;
    const int in_box = Box(rois, cells.rotations, box).cell_of(rois.points + 3 * point);
    if (in_box < 0) return;
    const size_t cell = box * cells_per_box(rois) + in_box;
    if (is_counting) {
      atomicAdd(cells.starts + cell, 1);
    } else {
      const Members members(cells, cell);
      insert_top_k(members.points, members.count, static_cast<int32_t>(point));
    }
  }
};

struct ClampCount {
  int32_t* counts;
  int32_t limit;

  __device__ void operator()(size_t cell) const { counts[cell] = minimum(counts[cell], limit); }
};

struct PoolChannel {
  fusegen_assignment cells;
  fusegen_pooling pooling;

  __device__ void operator()(size_t i) const {
    const size_t cell = i / size_t(pooling.channels);
    pool_channel(Members(cells, cell), pooling, cell, int(i % size_t(pooling.channels)));
  }
};

struct GatherGradient {
  fusegen_rois rois;
  fusegen_assignment cells;
  fusegen_pooling pooling;

  __device__ void operator()(size_t point) const {
    for (size_t box = 0; box < rois.box_count; ++box) {
      const int in_box = Box(rois, cells.rotations, box).cell_of(rois.points + 3 * point);
      if (in_box < 0) continue;
      const size_t cell = box * cells_per_box(rois) + in_box;
      const Members members(cells, cell);
      // A cell keeps its first points, so the last of them tells whether this is one.
      if (members.count > 0 && point <= size_t(members.points[members.count - 1])) {
        accumulate_gradient(members, pooling, cell, static_cast<int32_t>(point));
      }
    }
  }
};

inline fusegen_status assign_workspace(const fusegen_rois* rois, size_t* bytes) {
  return has_valid_sizes(rois) ? report_bytes<CellScratch>(*rois, bytes) : FUSEGEN_BAD_ARGUMENT;
}

inline fusegen_status assign(const fusegen_rois* rois, const fusegen_assignment* cells,
                             const fusegen_options* options) {
  if (!is_valid(rois, cells)) return FUSEGEN_BAD_ARGUMENT;
  const size_t count = cells_of(*rois), pairs = rois->box_count * rois->point_count;
  return in_workspace<CellScratch>(*rois, options, [&](const CellScratch& scratch) {
    Queue queue(options);
    queue.each(rois->box_count, WriteRotation{*rois, cells->rotations})
        .fill(cells->starts, count + 1, 0)
        .each(pairs, AssignToCell{*rois, *cells, true})
        .each(count, ClampCount{cells->starts, rois->max_pts_per_voxel - 1});
    exclusive_scan(queue, cells->starts, count + 1, scratch.scan_scratch);
    return queue.fill<int32_t>(cells->members, cells->capacity, kNoPoint)
        .each(pairs, AssignToCell{*rois, *cells, false})
        .status();
  });
}

inline fusegen_status pool(const fusegen_rois* rois, const fusegen_assignment* cells,
                           const fusegen_pooling* pooling, const fusegen_options* options) {
  if (!can_pool(rois, cells, pooling, false)) return FUSEGEN_BAD_ARGUMENT;
  const size_t values = cells_of(*rois) * size_t(pooling->channels);
  return Queue(options).each(values, PoolChannel{*cells, *pooling}).status();
}

inline fusegen_status pool_backward(const fusegen_rois* rois, const fusegen_assignment* cells,
                                    const fusegen_pooling* pooling,
                                    const fusegen_options* options) {
  if (!can_pool(rois, cells, pooling, true)) return FUSEGEN_BAD_ARGUMENT;
  return Queue(options)
      .fill(pooling->output, rois->point_count * size_t(pooling->channels), 0.f)
      .each(rois->point_count, GatherGradient{*rois, *cells, *pooling})
      .status();
}

}  // namespace cuda
}  // namespace lidar
}  // namespace
}  // namespace fusegen

#endif
