// Queues a batch on a stream. Everything that the kernels need travels in their parameters, so a
// call neither allocates, copies nor waits, and a graph can capture it.
#ifndef FUSEGEN_CUDA_LAUNCH_H_
#define FUSEGEN_CUDA_LAUNCH_H_

#include <new>

#include "instantiate.h"
#include "tile.h"

namespace fusegen {
namespace {
namespace cuda {

// The parameters of one launch. Items that differ only in their pixels share one Shape, so `Bytes`
// is filled with shapes from the front and with items from the back.
template <class Stage, size_t Bytes>
struct Batch {
  struct Shape {
    Stage stage;
    int32_t* tables;
  };
  struct Item {
    const uint8_t* planes[3];
  };

  typename Stage::Value* output;
  int shapes, items, rows_per_thread;
  uint8_t shape_of[Bytes / sizeof(Item)];  // of each item
  alignas(8) unsigned char bytes[Bytes];

  FUSEGEN_SHARED const Shape& shape(size_t i) const {
    return reinterpret_cast<const Shape*>(bytes)[i];
  }
  FUSEGEN_SHARED const Item& item(size_t i) const {
    return reinterpret_cast<const Item*>(bytes)[Bytes / sizeof(Item) - 1 - i];
  }

  bool has_room(bool for_shape) const {
    const size_t free_items = Bytes / sizeof(Item) - items;
    return (shapes + for_shape) * sizeof(Shape) + sizeof(Item) <= free_items * sizeof(Item);
  }
  void add_shape(const Stage& stage, int32_t* tables) {
    new (bytes + shapes++ * sizeof(Shape)) Shape{stage, tables};
  }
  // The item takes the last shape.
  void add_item(const Source& source) {
    shape_of[items] = static_cast<uint8_t>(shapes - 1);
    new (bytes + (Bytes / sizeof(Item) - ++items) * sizeof(Item))
        Item{{source.planes[0].first, source.planes[1].first, source.planes[2].first}};
  }
};

// CUDA 11 allows 4 KiB of parameters.
template <class Stage>
using FullBatch = Batch<Stage, 3888>;
template <class Stage>
using BatchOfOne = Batch<Stage, sizeof(Stage) + 56>;

enum : int { kBlockWarps = 4, kBlockThreads = kWarpThreads * kBlockWarps };

template <class Parameters>
__global__ void __launch_bounds__(kBlockThreads) fill_tables(const Parameters batch) {
  const auto shape = batch.shape(blockIdx.y);
  const int thread = static_cast<int>(blockIdx.x * kBlockThreads + threadIdx.x);
  TableFiller{shape.tables, thread, static_cast<int>(gridDim.x * kBlockThreads)}(shape.stage);
}

// Three blocks per SM allow 168 registers a thread. Without the bound, ptxas takes fewer and
// spills.
template <Layout L, class Parameters>
__global__ void __launch_bounds__(kBlockThreads, 3) compute(const Parameters batch) {
  const auto item = batch.item(blockIdx.z);
  const auto shape = batch.shape(batch.shape_of[blockIdx.z]);
  using Stage = decltype(shape.stage);
  const Size size = shape.stage.size;
  const int top = static_cast<int>(blockIdx.y * kBlockWarps + threadIdx.y) * batch.rows_per_thread;
  if (top >= size.height) return;

  const Tile tile = {static_cast<int>(blockIdx.x * kTileWidth), static_cast<int>(threadIdx.x), top,
                     minimum(top + batch.rows_per_thread, size.height)};
  const size_t values = static_cast<size_t>(size.width) * size.height * Stage::kChannels;
  const Tensor<L, typename Stage::Value, Stage::kChannels> output = {
      batch.output + blockIdx.z * values, size};
  instantiate(shape.stage, Inputs{{item.planes[0], item.planes[1], item.planes[2]}, shape.tables},
              [&](const auto& sampler) { compute_tile(sampler, output, tile); });
}

// Converts to the address that CUDA wants, but keeps its type for a runtime that runs on the host.
template <class Parameters>
struct Kernel {
  void (*function)(Parameters);
  operator const void*() const { return reinterpret_cast<const void*>(function); }
};

// More rows amortise the work on a column's taps. Fewer keep a GPU busy on a small batch.
inline int rows_per_thread(Size size, int items) {
  const int64_t threads = int64_t{divide_up<int>(size.width, kColumns)} * size.height * items;
  const int max_blocks = 65535;
  return maximum(static_cast<int>(clamped<int64_t>(threads >> 17, 2, 8)),
                 divide_up(size.height, max_blocks * kBlockWarps));
}

template <class Parameters>
cudaError_t launch_tables(Parameters& batch, cudaStream_t stream) {
  void* arguments[] = {&batch};
  return cudaLaunchKernel(Kernel<Parameters>{fill_tables<Parameters>}, dim3(8, batch.shapes),
                          dim3(kBlockThreads), arguments, 0, stream);
}

// All stages of the batch have the same size.
template <Layout L, class Parameters>
cudaError_t launch(Parameters& batch, cudaStream_t stream) {
  static_assert(sizeof batch <= 4096, "too many bytes of parameters");
  void* arguments[] = {&batch};
  const Size size = batch.shape(0).stage.size;
  batch.rows_per_thread = rows_per_thread(size, batch.items);
  const dim3 grid(divide_up<int>(size.width, kTileWidth),
                  divide_up(size.height, batch.rows_per_thread * kBlockWarps), batch.items);
  return cudaLaunchKernel(Kernel<Parameters>{compute<L, Parameters>}, grid,
                          dim3(kWarpThreads, kBlockWarps), arguments, 0, stream);
}

// One image, through a stage that needs no tables.
template <Layout L, class Stage>
cudaError_t store(const Stage& stage, const Source& source, typename Stage::Value* tensor,
                  cudaStream_t stream) {
  BatchOfOne<Stage> batch = {};
  batch.output = tensor;
  batch.add_shape(stage, nullptr);
  batch.add_item(source);
  return launch<L>(batch, stream);
}

}  // namespace cuda
}  // namespace
}  // namespace fusegen

#endif
