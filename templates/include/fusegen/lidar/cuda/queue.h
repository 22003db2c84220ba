// Queues steps on a stream. A step is a struct that is called once for each index, in any order and
// with no barrier. It travels in the kernel's parameters, so a graph can capture it.
#ifndef FUSEGEN_LIDAR_CUDA_QUEUE_H_
#define FUSEGEN_LIDAR_CUDA_QUEUE_H_

#include <cuda_runtime.h>

#include "../workspace.h"

namespace fusegen {
namespace {
namespace lidar {
namespace cuda {

enum : int { kBlockThreads = 256, kMaxBlocks = 1 << 16 };

template <class Step>
struct Loop {
  Step step;
  size_t count;
};

template <class Step>
__global__ void __launch_bounds__(kBlockThreads) run_loop(const Loop<Step> loop) {
  const size_t threads = size_t{gridDim.x} * kBlockThreads;
  for (size_t i = size_t{blockIdx.x} * kBlockThreads + threadIdx.x; i < loop.count; i += threads) {
    loop.step(i);
  }
}

// Converts to the address that CUDA wants, but keeps its type for a runtime that runs on the host.
template <class Parameters>
struct Entry {
  void (*function)(Parameters);
  operator const void*() const { return reinterpret_cast<const void*>(function); }
};

template <class T>
struct Fill {
  T* array;
  T value;
  __device__ void operator()(size_t i) const { array[i] = value; }
};

// After a launch has failed, later ones are skipped.
class Queue {
 public:
  explicit Queue(const fusegen_options* options)
      : stream_(static_cast<cudaStream_t>(options ? options->stream : nullptr)) {}

  template <class Step>
  Queue& each(size_t count, const Step& step) {
    if (count == 0 || error_ != cudaSuccess) return *this;
    Loop<Step> loop = {step, count};
    void* arguments[] = {&loop};
    const size_t blocks = minimum<size_t>(divide_up<size_t>(count, kBlockThreads), kMaxBlocks);
    error_ = cudaLaunchKernel(Entry<Loop<Step>>{run_loop<Step>}, dim3(unsigned(blocks)),
                              dim3(kBlockThreads), arguments, 0, stream_);
    return *this;
  }

  template <class T>
  Queue& fill(T* array, size_t count, T value) {
    return each(count, Fill<T>{array, value});
  }

  fusegen_status status() const { return error_ == cudaSuccess ? FUSEGEN_OK : FUSEGEN_CUDA_ERROR; }

 private:
  cudaStream_t stream_;
  cudaError_t error_ = cudaSuccess;
};

}  // namespace cuda
}  // namespace lidar
}  // namespace
}  // namespace fusegen

#endif
