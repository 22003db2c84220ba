// What gives threads the results of a loop in input order: prefix sums, and lists of the least.
#ifndef FUSEGEN_LIDAR_CUDA_ORDERING_H_
#define FUSEGEN_LIDAR_CUDA_ORDERING_H_

#include "queue.h"

namespace fusegen {
namespace {
namespace lidar {
namespace cuda {

enum : int32_t { kNoPoint = INT32_MAX };

// The list starts as kNoPoint, and ends as the least indices in order, whichever thread comes
// first: each place keeps the smaller of two, and passes the other on.
__device__ __forceinline__ void offer(int32_t* list, int length, int32_t index) {
  for (int i = 0; i < length && index != kNoPoint; ++i) {
    index = maximum(index, atomicMin(list + i, index));
  }
}

enum : size_t { kRun = 32 };

struct SumRuns {
  const int32_t* values;
  size_t count;
  int32_t* sums;

  __device__ void operator()(size_t run) const {
    int32_t sum = 0;
    for (size_t i = run * kRun; i < minimum(run * kRun + kRun, count); ++i) sum += values[i];
    sums[run] = sum;
  }
};

struct SpreadRuns {
  int32_t* values;
  size_t count;
  const int32_t* before;  // Null for a single run.

  __device__ void operator()(size_t run) const {
    int32_t sum = before ? before[run] : 0;
    for (size_t i = run * kRun; i < minimum(run * kRun + kRun, count); ++i) {
      const int32_t value = values[i];
      values[i] = sum;
      sum += value;
    }
  }
};

// The spare values that `sum_prefixes` needs.
inline size_t prefix_spares(size_t count) {
  const size_t runs = divide_up<size_t>(count, kRun);
  return runs > 1 ? runs + prefix_spares(runs) : 0;
}

// Replaces each value with the sum of those before it.
inline void sum_prefixes(Queue& queue, int32_t* values, size_t count, int32_t* spares) {
  const size_t runs = divide_up<size_t>(count, kRun);
  if (runs > 1) {
    queue.each(runs, SumRuns{values, count, spares});
    sum_prefixes(queue, spares, runs, spares + runs);
  }
  queue.each(runs, SpreadRuns{values, count, runs > 1 ? spares : nullptr});
}

}  // namespace cuda
}  // namespace lidar
}  // namespace
}  // namespace fusegen

#endif
