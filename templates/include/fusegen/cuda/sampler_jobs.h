// The jobs that take a whole stage: the general kernel, and the one that fills Pillow's tables.
#ifndef FUSEGEN_CUDA_SAMPLER_JOBS_H_
#define FUSEGEN_CUDA_SAMPLER_JOBS_H_

#include "instantiate.h"
#include "launch.h"
#include "tile.h"

namespace fusegen {
namespace {
namespace cuda {

template <class Stage>
struct StageWithTables {
  Stage stage;
  int32_t* tables;
};

// Its items are the distinct shapes, and have no pixels.
template <class Stage>
struct TableJob {
  using Shape = StageWithTables<Stage>;
  // 16 blocks per SM allow 64 registers a thread.
  enum : int { kPlanes = 1, kThreads = 2 * kWarpThreads, kMinBlocks = 16, kBlocks = 16 };

  Grid configure(const Batch<TableJob>&) const { return {kBlocks, 1, 0}; }

  FUSEGEN_DEVICE void run(const Shape& shape, const Item<kPlanes>&) const {
    const unsigned thread = blockIdx.x * kThreads + threadIdx.y * kWarpThreads + threadIdx.x;
    TableFiller{shape.tables, static_cast<int>(thread), kBlocks * kThreads}(shape.stage);
  }
};

// Computes any stage, a pixel at a time.
template <Layout L, class Stage>
struct SamplerJob {
  using Shape = StageWithTables<Stage>;
  using Value = typename Stage::Value;
  // Three blocks per SM allow 168 registers a thread. Without the bound, ptxas takes fewer and
  // spills.
  enum : int { kPlanes = 3, kWarps = 4, kThreads = kWarps * kWarpThreads, kMinBlocks = 3 };

  Value* output;
  Strides strides;
  int rows_per_thread;

  template <class Cursor>
  static Shape shape_of(const Cursor& item) {
    return {item.stage, item.tables};
  }

  // More rows amortise the work on a column's taps. Fewer keep a GPU busy on a small batch.
  Grid configure(const Batch<SamplerJob>& batch) {
    const Size size = batch.shape(0).stage.size;
    const int64_t threads =
        int64_t{divide_up<int>(size.width, kColumns)} * size.height * batch.items;
    rows_per_thread = maximum(static_cast<int>(clamped<int64_t>(threads >> 17, 2, 8)),
                              divide_up(size.height, kMaxGridRows * kWarps));
    return {divide_up<int>(size.width, kTileWidth),
            divide_up(size.height, rows_per_thread * kWarps), 0};
  }

  FUSEGEN_DEVICE void run(const Shape& shape, const Item<kPlanes>& item) const {
    const Size size = shape.stage.size;
    const int top = static_cast<int>(blockIdx.y * kWarps + threadIdx.y) * rows_per_thread;
    if (top >= size.height) return;

    const Tile tile = {static_cast<int>(blockIdx.x * kTileWidth), static_cast<int>(threadIdx.x),
                       top, minimum(top + rows_per_thread, size.height)};
    const Output<L, Value, Stage::kChannels, ptrdiff_t> tensor(output + item.offset(), size,
                                                               strides);
    instantiate(shape.stage, Inputs{{item.planes[0], item.planes[1], item.planes[2]}, shape.tables},
                [&](const auto& sampler) { compute_tile(sampler, tensor, tile); });
  }
};

}  // namespace cuda
}  // namespace
}  // namespace fusegen

#endif
