// Prefix sum and per-voxel top-k. They make the output order deterministic.
#ifndef FUSEGEN_LIDAR_CUDA_ORDERING_H_
#define FUSEGEN_LIDAR_CUDA_ORDERING_H_

#include "queue.h"

namespace fusegen {
namespace {
namespace lidar {
namespace cuda {

enum : int32_t { kNoPoint = INT32_MAX };

// Lock-free insertion into a sorted list of the smallest indices, which starts as all kNoPoint.
// Each slot keeps the smaller value and passes the larger on, so thread order does not matter.
__device__ __forceinline__ void insert_top_k(int32_t* list, int length, int32_t index) {
  for (int i = 0; i < length && index != kNoPoint; ++i) {
    index = maximum(index, atomicMin(list + i, index));
  }
}

enum : size_t { kChunk = 32 };

struct ReduceChunks {
  const int32_t* values;
  size_t count;
  int32_t* sums;

  __device__ void operator()(size_t chunk) const {
    int32_t sum = 0;
    for (size_t i = chunk * kChunk; i < minimum(chunk * kChunk + kChunk, count); ++i)
      sum += values[i];
    sums[chunk] = sum;
  }
};

struct ScanChunks {
  int32_t* values;
  size_t count;
  const int32_t* before;  // Null for a single chunk.

  __device__ void operator()(size_t chunk) const {
    int32_t sum = before ? before[chunk] : 0;
    for (size_t i = chunk * kChunk; i < minimum(chunk * kChunk + kChunk, count); ++i) {
      const int32_t value = values[i];
      values[i] = sum;
      sum += value;
    }
  }
};

// How many values of scratch `exclusive_scan` needs.
inline size_t scan_scratch_size(size_t count) {
  const size_t chunks = divide_up<size_t>(count, kChunk);
  return chunks > 1 ? chunks + scan_scratch_size(chunks) : 0;
}

// Replaces each value with the sum of those before it.
inline void exclusive_scan(Queue& queue, int32_t* values, size_t count, int32_t* scan_scratch) {
  const size_t chunks = divide_up<size_t>(count, kChunk);
  if (chunks > 1) {
    queue.each(chunks, ReduceChunks{values, count, scan_scratch});
    exclusive_scan(queue, scan_scratch, chunks, scan_scratch + chunks);
  }
  queue.each(chunks, ScanChunks{values, count, chunks > 1 ? scan_scratch : nullptr});
}

}  // namespace cuda
}  // namespace lidar
}  // namespace
}  // namespace fusegen

#endif
