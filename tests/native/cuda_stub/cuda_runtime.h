// Stands in for the CUDA runtime, so that a C++ compiler can build a .cu file and run it on the
// host. A launch calls the kernel once for each thread, in a shuffled order. Barriers cannot work
// here.
#ifndef TESTS_CUDA_RUNTIME_H_
#define TESTS_CUDA_RUNTIME_H_

#include <cstddef>
#include <cstdint>

#define __global__
#define __device__
#define __host__
#define __forceinline__ inline
#define __launch_bounds__(...)

struct dim3 {
  unsigned x, y, z;
  dim3(unsigned width = 1, unsigned height = 1, unsigned depth = 1)
      : x(width), y(height), z(depth) {}
  uint64_t count() const { return uint64_t{x} * y * z; }
  dim3 index(uint64_t i) const { return dim3(i % x, i / x % y, i / x / y); }
};

using cudaStream_t = struct CUstream_st*;
enum cudaError_t { cudaSuccess = 0, cudaErrorInvalidConfiguration = 9 };

inline const char* cudaGetErrorString(cudaError_t) { return "invalid configuration argument"; }

static thread_local dim3 threadIdx, blockIdx, blockDim, gridDim;

// How many launches there have been, for tests to read.
inline int& cuda_stub_launches() {
  static int launches = 0;
  return launches;
}

template <template <class> class Kernel, class Parameters>
cudaError_t cudaLaunchKernel(Kernel<Parameters> kernel, dim3 grid, dim3 block, void** arguments,
                             size_t /*shared_bytes*/, cudaStream_t) {
  static_assert(sizeof(Parameters) <= 4096, "CUDA 11 allows 4 KiB of parameters");
  const uint64_t threads = grid.count() * block.count();
  if (threads == 0 || block.count() > 1024 || grid.y > 65535 || grid.z > 65535) {
    return cudaErrorInvalidConfiguration;
  }
  ++cuda_stub_launches();
  gridDim = grid;
  blockDim = block;
  // A prime stride visits every thread once.
  const uint64_t stride = 2654435761u % threads;
  for (uint64_t n = 0, i = 0; n < threads; ++n) {
    i = (i + stride) % threads;
    blockIdx = grid.index(i / block.count());
    threadIdx = block.index(i % block.count());
    kernel.function(*static_cast<Parameters*>(arguments[0]));
  }
  return cudaSuccess;
}

#endif
