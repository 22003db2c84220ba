// Voxelization in one pass over the points.
#ifndef FUSEGEN_LIDAR_CPU_VOXELS_H_
#define FUSEGEN_LIDAR_CPU_VOXELS_H_

#include <algorithm>

#include "../../cpu/prefetch.h"
#include "blocks.h"
#include "workspace.h"

namespace fusegen {
namespace {
namespace lidar {
namespace cpu {

// Voxels are numbered from 1 here. Number 0 marks an empty slot, and takes the dropped points.
template <class F>
struct VoxelScratch {
  static constexpr bool kIsHard = F::kOutput != Output::kDynamic;
  static constexpr bool kIsPillars = F::kOutput == Output::kPillars;
  static constexpr bool kSums = kIsPillars || F::kOutput == Output::kMean;
  using Sum = Point<kIsPillars ? 3 : F::kWidth>;

  // A pillar's point can be decorated only once the pillar's mean is known.
  struct PendingPoint {
    Point<F::kColumns> point;
    uint32_t number, rank;
  };

  VoxelScratch(BumpAllocator& allocator, const Cloud& cloud)
      : capacity(kIsHard ? cloud.capacity() : 0),
        slots(capacity),
        table(allocator.take<uint32_t>(slots.count())),
        keys(allocator.take<Key>(capacity + 2)),
        point_counts(allocator.take<uint32_t>(capacity + 1)),
        sums(allocator.take<Sum>(kSums ? capacity + 1 : 0)),
        pending(allocator.take<PendingPoint>(kIsPillars ? cloud.points : 0)) {}

  size_t capacity;
  HashSlots slots;
  uint32_t* table;
  Key* keys;
  uint32_t* point_counts;
  Sum* sums;
  PendingPoint* pending;
};

template <class F>
class HardVoxels {
 public:
  HardVoxels(const Cloud& cloud, const VoxelScratch<F>& scratch, const fusegen_voxels& out)
      : cloud_(cloud), scratch_(scratch), out_(out), limit_(cloud.settings.max_points) {}

  fusegen_voxel_counts run(const fusegen_options* options) {
    std::fill_n(scratch_.table, scratch_.slots.count(), 0);
    scratch_.point_counts[0] = limit_;
    auto counts = for_each_block<F::kColumns, false>(cloud_, options, [&](const auto& block) {
      uint32_t numbers[kBlockPoints];
      const size_t known = voxels_;
      assign_numbers(block, numbers);
      clear(known);
      collect(block, numbers);
    });
    counts.rows = static_cast<int32_t>(voxels_);
    counts.over_max_voxels = static_cast<int32_t>(scratch_.point_counts[0] - limit_);
    counts.over_max_points = finish();
    return counts;
  }

 private:
  using Scratch = VoxelScratch<F>;
  static constexpr bool kIsMean = F::kOutput == Output::kMean;

  // Branch-free, since whether a cell is new cannot be predicted. Voxel 0 is a sentinel: it is
  // given the key that is sought, so a probe ends at an empty slot.
  void assign_numbers(const Block<F::kColumns>& block, uint32_t* numbers) {
    const Scratch scratch = scratch_;
    size_t voxels = voxels_, home_slots[kBlockPoints];
    for (size_t i = 0, n = block.size(); i < n; ++i) {
      home_slots[i] = scratch.slots.home(block.key(i));
      fusegen::cpu::prefetch(scratch.table + home_slots[i], 0);
    }
    for (size_t i = 0, n = block.size(); i < n; ++i) {
      const Key key = scratch.keys[0] = block.key(i);
      size_t slot = home_slots[i];
      while (scratch.keys[scratch.table[slot]] != key) slot = scratch.slots.next(slot);
      const uint32_t found = scratch.table[slot];
      const uint32_t is_new = (found == 0) & (voxels < scratch.capacity);
      scratch.keys[voxels + 1] = key;
      voxels += is_new;
      numbers[i] = scratch.table[slot] = found | (static_cast<uint32_t>(voxels) & (0 - is_new));
    }
    voxels_ = voxels;
  }

  // Zeroes the voxels after the first `known`.
  void clear(size_t known) {
    std::fill_n(scratch_.point_counts + known + 1, voxels_ - known, 0);
    if constexpr (Scratch::kSums) {
      std::memset(scratch_.sums + known + 1, 0, (voxels_ - known) * sizeof *scratch_.sums);
    }
    if constexpr (!kIsMean) std::fill(row(known + 1, 0), row(voxels_ + 1, 0), 0);
  }

  void collect(const Block<F::kColumns>& block, const uint32_t* numbers) {
    const Scratch scratch = scratch_;
    const uint32_t limit = limit_;
    for (size_t i = 0, n = block.size(); i < n; ++i) {
      const uint32_t number = numbers[i], rank = scratch.point_counts[number]++;
      if (rank >= limit) continue;
      if constexpr (Scratch::kSums) accumulate(scratch.sums[number], block.point(i));
      if constexpr (Scratch::kIsPillars)
        scratch.pending[pending_++] = {block.point(i), number, rank};
      if constexpr (F::kOutput == Output::kVoxels) write_point(block.point(i), row(number, rank));
    }
  }

  // Returns how many points were dropped because their voxel was full.
  int32_t finish() {
    const Settings settings = cloud_.settings;
    const int32_t batch = cloud_.batch_index();
    const uint32_t limit = limit_;
    uint32_t surplus = 0;
    for (size_t number = 1; number <= voxels_; ++number) {
      const uint32_t point_count = scratch_.point_counts[number],
                     kept = minimum(point_count, limit);
      surplus += point_count - kept;
      out_.num_points[number - 1] = static_cast<int32_t>(kept);
      write_coors(settings, batch, scratch_.keys[number], out_.coors + 4 * (number - 1));
      if constexpr (Scratch::kSums) {
        const auto mean = mean_of(scratch_.sums[number], static_cast<int>(kept));
        if constexpr (kIsMean) write_point(mean, row(number, 0));
        if constexpr (Scratch::kIsPillars) scratch_.sums[number] = mean;
      }
    }
    if constexpr (Scratch::kIsPillars) {
      for (size_t i = 0; i < pending_; ++i) {
        const auto& [point, number, rank] = scratch_.pending[i];
        write_decorated(settings, point, scratch_.sums[number], scratch_.keys[number],
                        row(number, rank));
      }
    }
    return static_cast<int32_t>(surplus);
  }

  auto* row(size_t number, size_t rank) const {
    const size_t index = kIsMean ? number - 1 : (number - 1) * limit_ + rank;
    return static_cast<typename F::Element*>(out_.voxels) + index * F::kWidth;
  }

  const Cloud& cloud_;
  const Scratch scratch_;
  const fusegen_voxels out_;
  const uint32_t limit_;
  size_t voxels_ = 0, pending_ = 0;
};

template <class F>
fusegen_voxel_counts dynamic_voxels(const Cloud& cloud, const fusegen_voxels& out,
                                    const fusegen_options* options) {
  size_t row = 0;
  auto counts = for_each_block<F::kColumns, true>(cloud, options, [&](const auto& block) {
    for (size_t i = 0; i < block.size(); ++i, ++row) {
      write_point(block.point(i), static_cast<typename F::Element*>(out.voxels) + row * F::kWidth);
      write_coors(cloud.settings, cloud.batch_index(),
                  block.is_outside(i) ? kOutside : block.key(i), out.coors + 4 * row);
    }
  });
  counts.rows = static_cast<int32_t>(row);
  return counts;
}

inline fusegen_status voxel_capacity(const Cloud& cloud, size_t* rows) {
  if (!cloud.is_valid || !rows) return FUSEGEN_BAD_ARGUMENT;
  *rows = cloud.capacity();
  return FUSEGEN_OK;
}

template <class F>
fusegen_status voxel_workspace(const Cloud& cloud, size_t* bytes) {
  return cloud.is_valid ? report_bytes<VoxelScratch<F>>(cloud, bytes) : FUSEGEN_BAD_ARGUMENT;
}

template <class F>
fusegen_status voxelize(const Cloud& cloud, const fusegen_voxels* out,
                        const fusegen_options* options) {
  if (const fusegen_status status = check<F>(cloud, out)) return status;
  if constexpr (F::kOutput == Output::kDynamic) {
    *out->counts = dynamic_voxels<F>(cloud, *out, options);
    return FUSEGEN_OK;
  } else {
    return with_scratch<VoxelScratch<F>>(cloud, options, [&](const VoxelScratch<F>& scratch) {
      *out->counts = HardVoxels<F>(cloud, scratch, *out).run(options);
      return FUSEGEN_OK;
    });
  }
}

}  // namespace cpu
}  // namespace lidar
}  // namespace
}  // namespace fusegen

#endif
