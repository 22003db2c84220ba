// Packs items into launches. Everything that a kernel needs travels in its parameters, so a call
// neither allocates, copies nor waits, and a graph can capture it.
//
// A Job is what all items of a launch share. It has:
//
//   Shape                  what items that differ only in their pixels share
//   shape_of(cursor)       on the host; see enqueue.h
//   kPlanes                how many pointers an item has
//   kThreads, kMinBlocks   the kernel's launch bounds
//   configure(batch)       on the host; returns the Grid
//   run(shape, item)       on the device; blockIdx.z counts the items
#ifndef FUSEGEN_CUDA_LAUNCH_H_
#define FUSEGEN_CUDA_LAUNCH_H_

#include <new>

#include "samplers.h"

namespace fusegen {
namespace {
namespace cuda {

enum : int { kWarpThreads = 32, kMaxSharedBytes = 48 * 1024, kMaxGridRows = 65535 };

template <int Planes>
struct Item {
  const uint8_t* planes[Planes];
  uint32_t offset_low;  // of its first value in the output
  uint16_t offset_high, shape;

  FUSEGEN_DEVICE size_t offset() const { return size_t{offset_high} << 32 | offset_low; }
};

struct Grid {
  int columns, rows;  // of blocks, for each item
  size_t shared_bytes;
};

// The parameters of one launch. `bytes` has shapes from the front, and items from the back.
template <class Job>
struct Batch {
  using Shape = typename Job::Shape;
  using Entry = Item<Job::kPlanes>;
  // CUDA 11 allows 4 KiB of parameters.
  enum : int { kThreads = Job::kThreads, kSlots = (4072 - sizeof(Job)) / sizeof(Entry) };

  Job job;
  int shapes, items;
  alignas(8) unsigned char bytes[kSlots * sizeof(Entry)];

  FUSEGEN_SHARED const Shape& shape(uint32_t i) const {
    return reinterpret_cast<const Shape*>(bytes)[i];
  }
  FUSEGEN_SHARED const Entry& item(uint32_t i) const {
    return reinterpret_cast<const Entry*>(bytes)[kSlots - 1 - i];
  }
};

template <class Job>
__global__ void __launch_bounds__(Batch<Job>::kThreads, Job::kMinBlocks)
    compute(const Batch<Job> batch) {
  const auto item = batch.item(blockIdx.z);
  const auto shape = batch.shape(item.shape);
  batch.job.run(shape, item);
}

// Converts to the address that CUDA wants, but keeps its type for a runtime that runs on the host.
template <class Parameters>
struct Kernel {
  void (*function)(Parameters);
  operator const void*() const { return reinterpret_cast<const void*>(function); }
};

// Launches whenever its parameters are full. After a launch has failed, later ones are skipped.
template <class Job>
class Launcher {
  using Shape = typename Job::Shape;
  using Entry = typename Batch<Job>::Entry;
  static_assert(sizeof(Batch<Job>) <= 4096, "too many bytes of parameters");
  static_assert(sizeof(Shape) + sizeof(Entry) <= sizeof(Batch<Job>::bytes), "no item fits");

 public:
  Launcher(const Job& job, cudaStream_t stream) : batch_{job, 0, 0, {}}, stream_(stream) {}

  // Consecutive items of one `group` share a shape. Returns the room for it, unless it is there.
  void* add(size_t group, Entry item) {
    const size_t shapes = batch_.shapes + (group != group_);
    if (shapes * sizeof(Shape) + (batch_.items + 1) * sizeof(Entry) > sizeof batch_.bytes) flush();
    const bool is_new = group != group_ || batch_.shapes == 0;
    group_ = group;
    batch_.shapes += is_new;
    item.shape = static_cast<uint16_t>(batch_.shapes - 1);
    new (batch_.bytes + (Batch<Job>::kSlots - ++batch_.items) * sizeof(Entry)) Entry(item);
    return is_new ? batch_.bytes + item.shape * sizeof(Shape) : nullptr;
  }

  cudaError_t flush() {
    if (batch_.items > 0 && error_ == cudaSuccess) {
      const Grid grid = batch_.job.configure(batch_);
      void* arguments[] = {&batch_};
      error_ = cudaLaunchKernel(
          Kernel<Batch<Job>>{compute<Job>}, dim3(grid.columns, grid.rows, batch_.items),
          dim3(kWarpThreads, Job::kThreads / kWarpThreads), arguments, grid.shared_bytes, stream_);
    }
    batch_.shapes = batch_.items = 0;
    return error_;
  }

 private:
  Batch<Job> batch_;
  cudaStream_t stream_;
  size_t group_ = 0;
  cudaError_t error_ = cudaSuccess;
};

}  // namespace cuda
}  // namespace
}  // namespace fusegen

#endif
