// Voxelization in the same order as a sequential loop. atomicMin finds each cell's first point, a
// prefix sum over those numbers the voxels, and each voxel keeps its points of smallest index.
#ifndef FUSEGEN_LIDAR_CUDA_VOXELS_H_
#define FUSEGEN_LIDAR_CUDA_VOXELS_H_

#include "../voxels.h"
#include "ordering.h"
#include "table.h"

namespace fusegen {
namespace {
namespace lidar {
namespace cuda {

template <class F>
struct VoxelScratch {
  static constexpr bool kIsHard = F::kOutput != Output::kDynamic;

  VoxelScratch(BumpAllocator& allocator, const Cloud& cloud)
      : count(cloud.points),
        places(cloud.capacity() * size_t(cloud.settings.max_points)),
        table(allocator, kIsHard ? count : 0),
        point_counts(allocator.take<int32_t>(table.slots.count())),
        points(allocator.take<Point<F::kColumns>>(count)),
        keys(allocator.take<Key>(count)),
        slots(allocator.take<uint32_t>(kIsHard ? count : 0)),
        rows(allocator.take<int32_t>(count + 1)),
        scan_scratch(allocator.take<int32_t>(scan_scratch_size(count + 1))),
        members(allocator.take<int32_t>(places)) {}

  size_t count, places;
  Table table;
  int32_t* point_counts;       // By slot.
  Point<F::kColumns>* points;  // The merged cloud.
  Key* keys;
  uint32_t* slots;
  int32_t* rows;  // 1 for each point that starts an output row; after the scan, that row's index.
  int32_t* scan_scratch;
  int32_t* members;  // [voxels][max_points]
};

template <class F>
struct VoxelJob {
  Settings settings;
  VoxelScratch<F> scratch;
  fusegen_voxels out;
  int32_t batch_index;

  __device__ typename F::Element* row(size_t index) const {
    return static_cast<typename F::Element*>(out.voxels) + index * F::kWidth;
  }
  __device__ int32_t* members(size_t voxel) const {
    return scratch.members + voxel * size_t(settings.max_points);
  }

  template <int Width>
  __device__ Point<Width> mean(size_t voxel) const {
    Point<Width> sum = {};
    const int count = out.num_points[voxel];
    for (int i = 0; i < count; ++i) accumulate(sum, scratch.points[members(voxel)[i]]);
    return mean_of(sum, count);
  }
};

template <class F>
struct ReadScan {
  VoxelJob<F> job;
  Scan scan;
  size_t offset;

  __device__ void operator()(size_t i) const {
    const VoxelScratch<F>& scratch = job.scratch;
    Point<F::kColumns> point;
    const bool is_kept = read_point(job.settings, scan, i, point);
    const Key key =
        is_kept ? key_of(locate(job.settings, 0, point.at[0]), locate(job.settings, 1, point.at[1]),
                         locate(job.settings, 2, point.at[2]))
                : Key{kFiltered};
    scratch.points[offset + i] = point;
    scratch.keys[offset + i] = key;
    if (!is_kept) {
      atomicAdd(&job.out.counts->too_close, 1);
    } else if (key >= kFiltered) {
      atomicAdd(key == kFiltered ? &job.out.counts->filtered : &job.out.counts->outside_grid, 1);
    } else if (scratch.kIsHard) {
      const size_t slot = scratch.table.insert(key);
      scratch.slots[offset + i] = static_cast<uint32_t>(slot);
      atomicMin(scratch.table.first_row + slot, static_cast<int32_t>(offset + i));
      atomicAdd(scratch.point_counts + slot, 1);
    }
  }
};

// Runs for one index more than there are points, so that the scan also gives the total.
template <class F>
struct FlagFirstPoints {
  VoxelScratch<F> scratch;

  __device__ void operator()(size_t i) const {
    const Key key = i < scratch.count ? scratch.keys[i] : Key{kFiltered};
    scratch.rows[i] =
        scratch.kIsHard ? key < kFiltered && size_t(scratch.table.first_row[scratch.slots[i]]) == i
                        : key != kFiltered;
  }
};

template <class F>
struct WriteDynamic {
  VoxelJob<F> job;

  __device__ void operator()(size_t i) const {
    const VoxelScratch<F>& scratch = job.scratch;
    if (i == 0) job.out.counts->rows = scratch.rows[scratch.count];
    if (scratch.keys[i] == kFiltered) return;
    const size_t row = size_t(scratch.rows[i]);
    write_point(scratch.points[i], job.row(row));
    write_coors(job.settings, job.batch_index, scratch.keys[i], job.out.coors + 4 * row);
  }
};

template <class F>
struct AssignToVoxel {
  VoxelJob<F> job;

  __device__ void operator()(size_t i) const {
    const VoxelScratch<F>& scratch = job.scratch;
    fusegen_voxel_counts* counts = job.out.counts;
    if (i == 0) counts->rows = minimum(scratch.rows[scratch.count], job.settings.max_voxels);
    if (scratch.keys[i] >= kFiltered) return;
    const int32_t first_point = scratch.table.first_row[scratch.slots[i]];
    const int32_t point_count = scratch.point_counts[scratch.slots[i]];
    const int32_t voxel = scratch.rows[first_point],
                  kept = minimum(point_count, job.settings.max_points);
    if (voxel >= job.settings.max_voxels) {
      if (size_t(first_point) == i) atomicAdd(&counts->over_max_voxels, point_count);
      return;
    }
    insert_top_k(job.members(voxel), kept, static_cast<int32_t>(i));
    if (size_t(first_point) != i) return;
    if (point_count > kept) atomicAdd(&counts->over_max_points, point_count - kept);
    job.out.num_points[voxel] = kept;
    write_coors(job.settings, job.batch_index, scratch.keys[i], job.out.coors + 4 * size_t(voxel));
  }
};

template <class F>
struct WriteMean {
  VoxelJob<F> job;

  __device__ void operator()(size_t voxel) const {
    if (voxel >= size_t(job.out.counts->rows)) return;
    write_point(job.template mean<F::kWidth>(voxel), job.row(voxel));
  }
};

// Writes one of a voxel's max_points slots.
template <class F>
struct WriteSlot {
  VoxelJob<F> job;

  __device__ void operator()(size_t place) const {
    const size_t voxel = place / size_t(job.settings.max_points);
    if (voxel >= size_t(job.out.counts->rows)) return;
    const int32_t i = job.scratch.members[place];
    if (i == kNoPoint) {
      write_point(Point<F::kWidth>{}, job.row(place));
    } else if (F::kOutput == Output::kPillars) {
      write_decorated(job.settings, job.scratch.points[i], job.template mean<3>(voxel),
                      job.scratch.keys[i], job.row(place));
    } else {
      write_point(job.scratch.points[i], job.row(place));
    }
  }
};

template <class F>
fusegen_status queue_voxels(const Cloud& cloud, const VoxelJob<F>& job, Queue queue) {
  const VoxelScratch<F>& scratch = job.scratch;
  queue.fill(job.out.counts, 1, fusegen_voxel_counts{});
  if constexpr (VoxelScratch<F>::kIsHard) {
    scratch.table.clear(queue);
    queue.fill(scratch.point_counts, scratch.table.slots.count(), 0);
    queue.fill<int32_t>(scratch.members, scratch.places, kNoPoint);
  }
  for (size_t index = 0, offset = 0; index < cloud.scans; ++index) {
    const Scan scan = cloud.scan(index);
    queue.each(scan.sweep.count, ReadScan<F>{job, scan, offset});
    offset += scan.sweep.count;
  }
  queue.each(scratch.count + 1, FlagFirstPoints<F>{scratch});
  exclusive_scan(queue, scratch.rows, scratch.count + 1, scratch.scan_scratch);
  if constexpr (F::kOutput == Output::kDynamic) {
    queue.each(scratch.count, WriteDynamic<F>{job});
  } else if constexpr (F::kOutput == Output::kMean) {
    queue.each(scratch.count, AssignToVoxel<F>{job}).each(cloud.capacity(), WriteMean<F>{job});
  } else {
    queue.each(scratch.count, AssignToVoxel<F>{job}).each(scratch.places, WriteSlot<F>{job});
  }
  return queue.status();
}

template <class F>
fusegen_status voxel_workspace(const Cloud& cloud, size_t* bytes) {
  return cloud.is_valid ? report_bytes<VoxelScratch<F>>(cloud, bytes) : FUSEGEN_BAD_ARGUMENT;
}

template <class F>
fusegen_status voxelize(const Cloud& cloud, const fusegen_voxels* out,
                        const fusegen_options* options) {
  if (const fusegen_status status = check<F>(cloud, out)) return status;
  return in_workspace<VoxelScratch<F>>(cloud, options, [&](const VoxelScratch<F>& scratch) {
    const VoxelJob<F> job = {cloud.settings, scratch, *out, cloud.batch_index()};
    return queue_voxels(cloud, job, Queue(options));
  });
}

}  // namespace cuda
}  // namespace lidar
}  // namespace
}  // namespace fusegen

#endif
