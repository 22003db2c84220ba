// RoI-aware pooling. The assignment is a counting sort of each box's points by cell.
#ifndef FUSEGEN_LIDAR_CPU_POOLING_H_
#define FUSEGEN_LIDAR_CPU_POOLING_H_

#include <algorithm>

#include "../pooling.h"
#include "workspace.h"

namespace fusegen {
namespace {
namespace lidar {
namespace cpu {

// For one box at a time.
struct BoxScratch {
  struct Hit {
    int32_t point, cell, rank;
  };

  BoxScratch(BumpAllocator& allocator, const fusegen_rois& rois)
      : hits(allocator.take<Hit>(rois.point_count)) {}

  Hit* hits;
};

// starts[0] is known. Sets the others, and fills the box's cells.
inline void assign_box(const fusegen_rois rois, const Box box, const fusegen_assignment& cells,
                       int32_t* starts, BoxScratch::Hit* hits) {
  int32_t* counts = starts + 1;
  std::fill_n(counts, cells_per_box(rois), 0);
  size_t found = 0;
  for (size_t point = 0; point < rois.point_count; ++point) {
    const int cell = box.cell_of(rois.points + 3 * point);
    if (cell < 0 || counts[cell] == rois.max_pts_per_voxel - 1) continue;
    hits[found++] = {static_cast<int32_t>(point), cell, counts[cell]++};
  }
  for (size_t cell = 0; cell < cells_per_box(rois); ++cell) starts[cell + 1] += starts[cell];
  for (size_t i = 0; i < found; ++i) {
    const size_t place = size_t(starts[hits[i].cell] + hits[i].rank);
    if (place < cells.capacity) cells.members[place] = hits[i].point;
  }
}

inline fusegen_status assign_workspace(const fusegen_rois* rois, size_t* bytes) {
  return has_valid_sizes(rois) ? report_bytes<BoxScratch>(*rois, bytes) : FUSEGEN_BAD_ARGUMENT;
}

inline fusegen_status assign(const fusegen_rois* rois, const fusegen_assignment* cells,
                             const fusegen_options* options) {
  if (!is_valid(rois, cells)) return FUSEGEN_BAD_ARGUMENT;
  return with_scratch<BoxScratch>(*rois, options, [&](const BoxScratch& scratch) {
    int32_t* starts = cells->starts;
    *starts = 0;
    for (size_t box = 0; box < rois->box_count; ++box, starts += cells_per_box(*rois)) {
      write_rotation(*rois, box, cells->rotations);
      assign_box(*rois, Box(*rois, cells->rotations, box), *cells, starts, scratch.hits);
    }
    return size_t(*starts) > cells->capacity ? FUSEGEN_SMALL_OUTPUT : FUSEGEN_OK;
  });
}

inline fusegen_status pool(const fusegen_rois* rois, const fusegen_assignment* cells,
                           const fusegen_pooling* pooling, const fusegen_options*) {
  if (!can_pool(rois, cells, pooling, false)) return FUSEGEN_BAD_ARGUMENT;
  // Most cells are empty.
  const size_t count = cells_of(*rois), values = count * size_t(pooling->channels);
  std::fill_n(pooling->output, values, 0.f);
  if (pooling->argmax && !pooling->is_average) std::fill_n(pooling->argmax, values, -1);
  for (size_t cell = 0; cell < count; ++cell) {
    const Members members(*cells, cell);
    if (members.count == 0) continue;
    for (int c = 0; c < pooling->channels; ++c) pool_channel(members, *pooling, cell, c);
  }
  return FUSEGEN_OK;
}

inline fusegen_status pool_backward(const fusegen_rois* rois, const fusegen_assignment* cells,
                                    const fusegen_pooling* pooling, const fusegen_options*) {
  if (!can_pool(rois, cells, pooling, true)) return FUSEGEN_BAD_ARGUMENT;
  std::fill_n(pooling->output, rois->point_count * size_t(pooling->channels), 0.f);
  for (size_t cell = 0, count = cells_of(*rois); cell < count; ++cell) {
    const Members members(*cells, cell);
    for (int i = 0; i < members.count; ++i)
      accumulate_gradient(members, *pooling, cell, members.points[i]);
  }
  return FUSEGEN_OK;
}

}  // namespace cpu
}  // namespace lidar
}  // namespace
}  // namespace fusegen

#endif
