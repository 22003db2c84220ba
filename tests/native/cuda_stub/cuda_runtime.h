// Stands in for the CUDA runtime, so that a C++ compiler can build a .cu file and run it on the
// host. A launch calls the kernel once for each thread, in a shuffled order. Barriers cannot work
// here.
#ifndef TESTS_CUDA_RUNTIME_H_
#define TESTS_CUDA_RUNTIME_H_

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <functional>
#include <utility>
#include <vector>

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
enum cudaError_t {
  cudaSuccess = 0,
  cudaErrorMemoryAllocation = 2,
  cudaErrorInvalidConfiguration = 9,
  cudaErrorNoKernelImageForDevice = 209,
  cudaErrorStreamCaptureUnsupported = 900
};

inline const char* cudaGetErrorString(cudaError_t error) {
  if (error == cudaErrorNoKernelImageForDevice) return "no kernel image is available";
  return error == cudaErrorMemoryAllocation       ? "out of memory"
         : error == cudaErrorInvalidConfiguration ? "invalid configuration argument"
                                                  : "operation not permitted while capturing";
}

inline thread_local cudaError_t cuda_stub_last_error = cudaSuccess;
inline cudaError_t cudaGetLastError() { return std::exchange(cuda_stub_last_error, cudaSuccess); }

// Work is done at once, unless a graph is being captured. Then it is only recorded, and whatever
// would allocate or wait fails, as it does on a GPU.
using cudaGraph_t = std::vector<std::function<void()>>*;
using cudaGraphExec_t = cudaGraph_t;
inline thread_local cudaGraph_t cuda_stub_capture = nullptr;

template <class Work>
cudaError_t cuda_stub_enqueue(Work work) {
  if (cuda_stub_capture) {
    cuda_stub_capture->push_back(work);
  } else {
    work();
  }
  return cudaSuccess;
}

static thread_local dim3 threadIdx, blockIdx, blockDim, gridDim;

// Threads run one at a time, so these need not be atomic.
template <class T>
T atomicCAS(T* address, T expected, T value) {
  const T old = *address;
  if (old == expected) *address = value;
  return old;
}
template <class T>
T atomicAdd(T* address, T value) {
  return atomicCAS(address, *address, *address + value);
}
template <class T>
T atomicMin(T* address, T value) {
  return atomicCAS(address, *address, value < *address ? value : *address);
}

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
    return cuda_stub_last_error = cudaErrorInvalidConfiguration;
  }
  // As on a GPU that the program was not compiled for.
  if (std::getenv("CUDA_STUB_WRONG_GPU")) {
    return cuda_stub_last_error = cudaErrorNoKernelImageForDevice;
  }
  ++cuda_stub_launches();
  return cuda_stub_enqueue([=, parameters = *static_cast<Parameters*>(arguments[0])] {
    gridDim = grid;
    blockDim = block;
    // A prime stride visits every thread once.
    const uint64_t stride = 2654435761u % threads;
    for (uint64_t n = 0, i = 0; n < threads; ++n) {
      i = (i + stride) % threads;
      blockIdx = grid.index(i / block.count());
      threadIdx = block.index(i % block.count());
      kernel.function(parameters);
    }
  });
}

// One device, whose memory is the host's.
struct cudaDeviceProp {
  char name[256] = "stand-in on the host";
};
enum cudaMemoryType { cudaMemoryTypeUnregistered = 0, cudaMemoryTypeDevice = 2 };
struct cudaPointerAttributes {
  cudaMemoryType type = cudaMemoryTypeDevice;
  int device = 0;
};
enum cudaMemcpyKind { cudaMemcpyDefault = 4 };
enum cudaStreamCaptureMode { cudaStreamCaptureModeThreadLocal = 1 };
enum : unsigned { cudaEventDisableTiming = 2 };
using cudaEvent_t = std::chrono::steady_clock::time_point*;

template <class T>
cudaError_t cuda_stub_give(T* to, T value) {
  *to = value;
  return cudaSuccess;
}
template <class T>
cudaError_t cuda_stub_delete(T* object) {
  delete object;
  return cudaSuccess;
}

inline cudaError_t cudaGetDevice(int* device) { return cuda_stub_give(device, 0); }
inline cudaError_t cudaSetDevice(int) { return cudaSuccess; }
inline cudaError_t cudaGetDeviceProperties(cudaDeviceProp* to, int) {
  return cuda_stub_give(to, {});
}
inline cudaError_t cudaPointerGetAttributes(cudaPointerAttributes* to, const void*) {
  return cuda_stub_give(to, {});
}

inline cudaError_t cudaMalloc(void** memory, size_t bytes) {
  if (cuda_stub_capture) return cudaErrorStreamCaptureUnsupported;
  *memory = std::malloc(bytes);
  return *memory ? cudaSuccess : cudaErrorMemoryAllocation;
}
inline cudaError_t cudaFree(void* memory) {
  std::free(memory);
  return cudaSuccess;
}
inline cudaError_t cudaMallocHost(void** memory, size_t bytes) { return cudaMalloc(memory, bytes); }
inline cudaError_t cudaFreeHost(void* memory) { return cudaFree(memory); }
inline cudaError_t cudaMemcpyAsync(void* to, const void* from, size_t bytes, cudaMemcpyKind,
                                   cudaStream_t) {
  return cuda_stub_enqueue([=] { std::memcpy(to, from, bytes); });
}

inline cudaError_t cudaStreamCreate(cudaStream_t* stream) {
  return cuda_stub_give(stream, reinterpret_cast<cudaStream_t>(new char));
}
inline cudaError_t cudaStreamDestroy(cudaStream_t stream) {
  return cuda_stub_delete(reinterpret_cast<char*>(stream));
}
inline cudaError_t cudaStreamSynchronize(cudaStream_t) {
  return cuda_stub_capture ? cudaErrorStreamCaptureUnsupported : cudaSuccess;
}
inline cudaError_t cudaStreamWaitEvent(cudaStream_t, cudaEvent_t, unsigned) { return cudaSuccess; }

inline cudaError_t cudaEventCreateWithFlags(cudaEvent_t* event, unsigned) {
  return cuda_stub_give(event, new std::chrono::steady_clock::time_point);
}
inline cudaError_t cudaEventDestroy(cudaEvent_t event) { return cuda_stub_delete(event); }
inline cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t) {
  return cuda_stub_give(event, std::chrono::steady_clock::now());
}
inline cudaError_t cudaEventElapsedTime(float* milliseconds, cudaEvent_t start, cudaEvent_t end) {
  *milliseconds = std::chrono::duration<float, std::milli>(*end - *start).count();
  return cudaSuccess;
}

inline cudaError_t cudaStreamBeginCapture(cudaStream_t, cudaStreamCaptureMode) {
  return cuda_stub_give(&cuda_stub_capture, new std::vector<std::function<void()>>);
}
inline cudaError_t cudaStreamEndCapture(cudaStream_t, cudaGraph_t* graph) {
  *graph = cuda_stub_capture;
  cuda_stub_capture = nullptr;
  return cudaSuccess;
}
inline cudaError_t cudaGraphInstantiateWithFlags(cudaGraphExec_t* to, cudaGraph_t graph,
                                                 unsigned long long) {
  return cuda_stub_give(to, new std::vector<std::function<void()>>(*graph));
}
inline cudaError_t cudaGraphLaunch(cudaGraphExec_t graph, cudaStream_t) {
  for (const auto& work : *graph) work();
  return cudaSuccess;
}
inline cudaError_t cudaGraphDestroy(cudaGraph_t graph) { return cuda_stub_delete(graph); }
inline cudaError_t cudaGraphExecDestroy(cudaGraphExec_t graph) { return cuda_stub_delete(graph); }

#endif
