// Stands in for the CUDA runtime, so that a C++ compiler can build a .cu file and run it on the
// host. device.h runs kernels, and machine.h has the devices and streams.
//
// With CUDA_STUB_WRONG_GPU set, launches fail as on a GPU that the program was not compiled for.
// With CUDA_STUB_SKIP_KERNELS they do nothing, so that the host's share of a call can be timed.
#ifndef TESTS_CUDA_RUNTIME_H_
#define TESTS_CUDA_RUNTIME_H_

#include <chrono>
#include <memory>
#include <typeinfo>

#include "machine.h"

inline const char* cudaGetErrorString(cudaError_t error) {
  switch (error) {
    case cudaSuccess:
      return "no error";
    case cudaErrorInvalidValue:
      return "invalid argument";
    case cudaErrorMemoryAllocation:
      return "out of memory";
    case cudaErrorInvalidConfiguration:
      return "invalid configuration argument";
    case cudaErrorInvalidPitchValue:
      return "invalid pitch argument";
    case cudaErrorInvalidDevice:
      return "invalid device ordinal";
    case cudaErrorNoKernelImageForDevice:
      return "no kernel image is available";
    case cudaErrorInvalidResourceHandle:
      return "invalid resource handle";
    case cudaErrorStreamCaptureUnjoined:
      return "capturing stream has unjoined work";
    case cudaErrorStreamCaptureIsolation:
      return "dependency created on uncaptured work in another stream";
    case cudaErrorStreamCaptureImplicit:
    case cudaErrorStreamCaptureUnsupported:
      return "operation not permitted while capturing";
  }
  return "unknown error";
}

inline cudaError_t cudaGetLastError() { return std::exchange(cuda_stub::last_error, cudaSuccess); }

// Launches

namespace cuda_stub {

// Not a template, since a source may have hundreds of kernels.
struct Launch {
  void (*thread)(const void* kernel, const void* parameters);
  const void* kernel;
  const char* name;
  size_t parameter_bytes;
  uint64_t thread_limit;

  cudaError_t operator()(dim3 grid, dim3 block, const void* given, size_t shared_bytes,
                         cudaStream_t stream) const {
    return call([&] {
      if (grid.count() == 0 || block.count() == 0 || block.count() > 1024 || block.z > 64 ||
          grid.x > INT32_MAX || grid.y > 65535 || grid.z > 65535) {
        return cudaErrorInvalidConfiguration;
      }
      if (block.count() > thread_limit || shared_bytes > sizeof fusegen_shared_memory)
        return cudaErrorInvalidValue;
      if (std::getenv("CUDA_STUB_WRONG_GPU")) return cudaErrorNoKernelImageForDevice;
      ++machine().counters.launches;
      if (std::getenv("CUDA_STUB_SKIP_KERNELS")) return cudaSuccess;
      machine().kernels += name + std::string("\n");
      check_pointers(given, parameter_bytes);
      const char* const bytes = static_cast<const char*>(given);
      const std::vector<char> parameters(bytes, bytes + parameter_bytes);
      return enqueue(stream, [=, launch = *this] {
        run_grid([&] { launch.thread(launch.kernel, parameters.data()); }, grid, block,
                 shared_bytes);
      });
    });
  }
};

}  // namespace cuda_stub

template <template <class> class Kernel, class Parameters>
cudaError_t cudaLaunchKernel(Kernel<Parameters> kernel, dim3 grid, dim3 block, void** arguments,
                             size_t shared_bytes, cudaStream_t stream) {
  static_assert(sizeof(Parameters) <= 4096, "CUDA 11 allows 4 KiB of parameters");
  const auto thread = [](const void* function, const void* parameters) {
    reinterpret_cast<void (*)(Parameters)>(const_cast<void*>(function))(
        *static_cast<const Parameters*>(parameters));
  };
  const cuda_stub::Launch launch = {thread, reinterpret_cast<const void*>(kernel.function),
                                    typeid(Parameters).name(), sizeof(Parameters),
                                    cuda_stub::thread_limit<Parameters>(0)};
  return launch(grid, block, arguments[0], shared_bytes, stream);
}

// Devices

struct cudaDeviceProp {
  char name[256] = "stand-in on the host";
};

inline cudaError_t cudaGetDevice(int* device) {
  *device = cuda_stub::current_device;
  return cudaSuccess;
}

// As since CUDA 12, this creates the device's context.
inline cudaError_t cudaSetDevice(int device) {
  if (device < 0 || device >= cuda_stub::kDevices) {
    return cuda_stub::last_error = cudaErrorInvalidDevice;
  }
  cuda_stub::current_device = device;
  return cuda_stub::call([] { return cudaSuccess; });
}

inline cudaError_t cudaGetDeviceProperties(cudaDeviceProp* properties, int) {
  *properties = {};
  return cudaSuccess;
}

inline cudaError_t cudaDeviceSynchronize() {
  return cuda_stub::call([] { return cuda_stub::wait_for_device(cuda_stub::current_device); });
}

// Memory

enum cudaMemoryType { cudaMemoryTypeUnregistered, cudaMemoryTypeHost, cudaMemoryTypeDevice };
struct cudaPointerAttributes {
  cudaMemoryType type;
  int device;
};
enum cudaMemcpyKind { cudaMemcpyHostToDevice = 1, cudaMemcpyDefault = 4 };

// Like most of the runtime, this gives the current device a context.
inline cudaError_t cudaPointerGetAttributes(cudaPointerAttributes* attributes, const void* memory) {
  return cuda_stub::call([&] {
    const auto* found = cuda_stub::allocation_at(reinterpret_cast<uintptr_t>(memory));
    *attributes = {cudaMemoryTypeUnregistered, -2};
    if (found && found->device < 0) *attributes = {cudaMemoryTypeHost, 0};
    if (found && found->device >= 0) *attributes = {cudaMemoryTypeDevice, found->device};
    return cudaSuccess;
  });
}

inline cudaError_t cudaMalloc(void** memory, size_t bytes) {
  return cuda_stub::call([&] {
    if (cuda_stub::is_capturing) return cudaErrorStreamCaptureUnsupported;
    return cuda_stub::allocate(memory, bytes, cuda_stub::current_device);
  });
}

inline cudaError_t cudaMallocHost(void** memory, size_t bytes) {
  return cuda_stub::call([&] {
    if (cuda_stub::is_capturing) return cudaErrorStreamCaptureUnsupported;
    return cuda_stub::allocate(memory, bytes, cuda_stub::kHost);
  });
}

inline cudaError_t cudaFree(void* memory) {
  return cuda_stub::call([&] {
    auto& allocations = cuda_stub::machine().memory;
    const auto found = allocations.find(reinterpret_cast<uintptr_t>(memory));
    if (found == allocations.end()) return memory ? cudaErrorInvalidValue : cudaSuccess;
    const int device = found->second.device;
    const cudaError_t error =
        cuda_stub::wait_for_device(device < 0 ? cuda_stub::current_device : device);
    if (error != cudaSuccess) return error;
    allocations.erase(found);
    std::free(memory);
    return cudaSuccess;
  });
}

inline cudaError_t cudaFreeHost(void* memory) { return cudaFree(memory); }

// The stream-ordered allocator. A pool is its device's number plus one.

using cudaMemPool_t = struct CUmemPoolHandle_st*;
enum { cudaMemAllocationTypePinned = 1, cudaMemLocationTypeDevice = 1 };
enum cudaMemPoolAttr { cudaMemPoolAttrReleaseThreshold = 4 };
struct cudaMemPoolProps {
  int allocType;
  struct {
    int type, id;
  } location;
};

inline cudaError_t cudaMemPoolCreate(cudaMemPool_t* pool, const cudaMemPoolProps* properties) {
  return cuda_stub::call([&] {
    if (cuda_stub::is_capturing) return cudaErrorStreamCaptureUnsupported;
    *pool = reinterpret_cast<cudaMemPool_t>(intptr_t{properties->location.id} + 1);
    return cudaSuccess;
  });
}

inline cudaError_t cudaMemPoolSetAttribute(cudaMemPool_t, cudaMemPoolAttr, void*) {
  return cudaSuccess;
}

inline cudaError_t cudaMallocFromPoolAsync(void** memory, size_t bytes, cudaMemPool_t pool,
                                           cudaStream_t stream) {
  return cuda_stub::call([&] {
    cuda_stub::stream_of(stream);
    return cuda_stub::allocate(memory, bytes, reinterpret_cast<intptr_t>(pool) - 1);
  });
}

// The memory turns to garbage in the stream's order. A graph keeps its own, for the next replay.
inline cudaError_t cudaFreeAsync(void* memory, cudaStream_t stream) {
  return cuda_stub::call([&] {
    const uintptr_t address = reinterpret_cast<uintptr_t>(memory);
    const bool is_kept = cuda_stub::stream_of(stream).capture;
    const size_t bytes = cuda_stub::machine().memory.at(address).bytes;
    return cuda_stub::enqueue(stream, [=] {
      explicit_bzero(memory, bytes);
      if (is_kept) return;
      cuda_stub::machine().memory.erase(address);
      std::free(memory);
    });
  });
}

// A copy reads its source in the stream's order, even from pageable memory. CUDA promises no more.
inline cudaError_t cudaMemcpy2DAsync(void* to, size_t to_pitch, const void* from, size_t from_pitch,
                                     size_t width, size_t rows, cudaMemcpyKind kind,
                                     cudaStream_t stream) {
  return cuda_stub::call([&] {
    if (width > to_pitch || width > from_pitch) return cudaErrorInvalidPitchValue;
    if (kind == cudaMemcpyHostToDevice) cuda_stub_counters()->bytes_uploaded += width * rows;
    return cuda_stub::enqueue(stream, [=] {
      for (size_t y = 0; width && y < rows; ++y) {
        std::memcpy(static_cast<char*>(to) + y * to_pitch,
                    static_cast<const char*>(from) + y * from_pitch, width);
      }
    });
  });
}

inline cudaError_t cudaMemcpyAsync(void* to, const void* from, size_t bytes, cudaMemcpyKind kind,
                                   cudaStream_t stream) {
  return cudaMemcpy2DAsync(to, bytes, from, bytes, bytes, 1, kind, stream);
}

inline cudaError_t cudaMemsetAsync(void* to, int byte, size_t bytes, cudaStream_t stream) {
  return cuda_stub::call(
      [&] { return cuda_stub::enqueue(stream, [=] { std::memset(to, byte, bytes); }); });
}

// Streams

enum : unsigned { cudaStreamDefault = 0, cudaStreamNonBlocking = 1 };

// A destroyed stream's handle is given out again at once, though its work may be pending.
inline cudaError_t cudaStreamCreateWithFlags(cudaStream_t* stream, unsigned flags) {
  return cuda_stub::call([&] {
    auto& handles = cuda_stub::machine().handles;
    for (uintptr_t handle = 1 << 20;; ++handle) {
      *stream = reinterpret_cast<cudaStream_t>(handle);
      if (!handles.count(*stream) || handles[*stream]->is_destroyed) break;
    }
    handles.erase(*stream);
    cuda_stub::stream_of(*stream).is_blocking = flags != cudaStreamNonBlocking;
    return cudaSuccess;
  });
}

inline cudaError_t cudaStreamCreate(cudaStream_t* stream) {
  return cudaStreamCreateWithFlags(stream, cudaStreamDefault);
}

inline cudaError_t cudaStreamDestroy(cudaStream_t stream) {
  return cuda_stub::call([&] {
    cuda_stub::stream_of(stream).is_destroyed = true;
    return cudaSuccess;
  });
}

inline cudaError_t cudaStreamSynchronize(cudaStream_t handle) {
  return cuda_stub::call([&] {
    if (cuda_stub::is_capturing) return cudaErrorStreamCaptureUnsupported;
    ++cuda_stub_counters()->waits;
    cuda_stub::Stream& stream = cuda_stub::stream_of(handle);
    if (stream.is_default) cuda_stub::enqueue(handle, [] {});  // after the blocking streams
    stream.run_until(stream.end());
    return cudaSuccess;
  });
}

// Events

enum : unsigned { cudaEventDisableTiming = 2 };
using cudaEvent_t = struct CUevent_st*;
struct CUevent_st {
  using Time = std::chrono::steady_clock::time_point;
  int device;
  cuda_stub::Work wait;
  std::shared_ptr<Time> time;
  cuda_stub::Stream* captured_on = nullptr;
};

inline cudaError_t cudaEventCreateWithFlags(cudaEvent_t* event, unsigned) {
  return cuda_stub::call([&] {
    *event = new CUevent_st{cuda_stub::current_device, [] {}, nullptr};
    return cudaSuccess;
  });
}

inline cudaError_t cudaEventDestroy(cudaEvent_t event) {
  delete event;
  return cudaSuccess;
}

inline cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream) {
  return cuda_stub::call([&] {
    if (event->device != cuda_stub::current_device) return cudaErrorInvalidResourceHandle;
    const auto time = event->time = std::make_shared<CUevent_st::Time>();
    const cudaError_t error =
        cuda_stub::enqueue(stream, [time] { *time = std::chrono::steady_clock::now(); });
    cuda_stub::Stream& recorder = cuda_stub::stream_of(stream);
    event->wait = cuda_stub::waiting_for(recorder);
    event->captured_on = recorder.capture ? &recorder : nullptr;
    return error;
  });
}

// A capturing stream may wait only within its capture. Another stream that does so joins it.
inline cudaError_t cudaStreamWaitEvent(cudaStream_t handle, cudaEvent_t event, unsigned) {
  return cuda_stub::call([&] {
    cuda_stub::Stream &stream = cuda_stub::stream_of(handle), *const other = event->captured_on;
    if (!stream.capture && !other) return cuda_stub::enqueue(handle, event->wait);
    if (stream.is_default) return other->capture->error = cudaErrorStreamCaptureImplicit;
    if (!stream.capture)
      stream.capture = other->capture, stream.is_forked = true;
    else if (other && other->capture == stream.capture)
      other->is_forked = false;
    else
      return stream.capture->error = cudaErrorStreamCaptureIsolation;
    return cudaSuccess;
  });
}

inline cudaError_t cudaEventSynchronize(cudaEvent_t event) {
  return cuda_stub::call([&] {
    if (cuda_stub::is_capturing) return cudaErrorStreamCaptureUnsupported;
    event->wait();
    return cudaSuccess;
  });
}

inline cudaError_t cudaEventElapsedTime(float* milliseconds, cudaEvent_t start, cudaEvent_t end) {
  if (*end->time == CUevent_st::Time()) cuda_stub::fault("an event is read before it happened");
  *milliseconds = std::chrono::duration<float, std::milli>(*end->time - *start->time).count();
  return cudaSuccess;
}

// Graphs. While one is captured, whatever would allocate or wait fails, as it does on a GPU.

using cudaGraph_t = std::vector<cuda_stub::Work>*;
using cudaGraphExec_t = cudaGraph_t;
enum cudaStreamCaptureMode { cudaStreamCaptureModeThreadLocal = 1, cudaStreamCaptureModeRelaxed };
enum cudaStreamCaptureStatus { cudaStreamCaptureStatusNone, cudaStreamCaptureStatusActive };

// Only for going to the relaxed mode and back.
inline cudaError_t cudaThreadExchangeStreamCaptureMode(cudaStreamCaptureMode* mode) {
  const bool was_strict =
      std::exchange(cuda_stub::is_capturing, *mode != cudaStreamCaptureModeRelaxed);
  *mode = was_strict ? cudaStreamCaptureModeThreadLocal : cudaStreamCaptureModeRelaxed;
  return cudaSuccess;
}

inline cudaError_t cudaStreamBeginCapture(cudaStream_t stream, cudaStreamCaptureMode) {
  return cuda_stub::call([&] {
    cuda_stub::stream_of(stream).capture = new cuda_stub::Capture;
    cuda_stub::is_capturing = true;
    return cudaSuccess;
  });
}

inline cudaError_t cudaStreamIsCapturing(cudaStream_t stream, cudaStreamCaptureStatus* status) {
  return cuda_stub::call([&] {
    const bool is_active = cuda_stub::stream_of(stream).capture != nullptr;
    *status = is_active ? cudaStreamCaptureStatusActive : cudaStreamCaptureStatusNone;
    return cudaSuccess;
  });
}

inline cudaError_t cudaStreamEndCapture(cudaStream_t stream, cudaGraph_t* graph) {
  return cuda_stub::call([&] {
    const std::unique_ptr<cuda_stub::Capture> capture(cuda_stub::stream_of(stream).capture);
    for (cuda_stub::Stream& each : cuda_stub::machine().streams) {
      if (each.capture != capture.get()) continue;
      each.capture = nullptr;
      if (std::exchange(each.is_forked, false)) capture->error = cudaErrorStreamCaptureUnjoined;
    }
    cuda_stub::is_capturing = false;
    *graph = capture->error ? nullptr : new std::vector<cuda_stub::Work>(capture->nodes);
    return capture->error;
  });
}

inline cudaError_t cudaGraphInstantiateWithFlags(cudaGraphExec_t* executable, cudaGraph_t graph,
                                                 unsigned long long) {
  *executable = new std::vector<cuda_stub::Work>(*graph);
  return cudaSuccess;
}

inline cudaError_t cudaGraphLaunch(cudaGraphExec_t graph, cudaStream_t stream) {
  return cuda_stub::call([&] {
    for (const cuda_stub::Work& node : *graph) {
      if (const cudaError_t error = cuda_stub::enqueue(stream, node, true)) return error;
    }
    return cudaSuccess;
  });
}

inline cudaError_t cudaGraphDestroy(cudaGraph_t graph) {
  delete graph;
  return cudaSuccess;
}
inline cudaError_t cudaGraphExecDestroy(cudaGraphExec_t graph) { return cudaGraphDestroy(graph); }

// What a test in Python needs to play the program around a call. Each returns a cudaError_t.

CUDA_STUB_EXPORT int cuda_stub_create_stream(cudaStream_t* stream) {
  return cudaStreamCreateWithFlags(stream, cudaStreamNonBlocking);
}
CUDA_STUB_EXPORT int cuda_stub_destroy_stream(cudaStream_t stream) {
  return cudaStreamDestroy(stream);
}
CUDA_STUB_EXPORT int cuda_stub_begin_capture(cudaStream_t stream) {
  return cudaStreamBeginCapture(stream, cudaStreamCaptureModeThreadLocal);
}
CUDA_STUB_EXPORT int cuda_stub_end_capture(cudaStream_t stream, cudaGraph_t* graph) {
  return cudaStreamEndCapture(stream, graph);
}
CUDA_STUB_EXPORT int cuda_stub_replay(cudaGraph_t graph, cudaStream_t stream) {
  return cudaGraphLaunch(graph, stream);
}
CUDA_STUB_EXPORT int cuda_stub_wait_for_device() { return cudaDeviceSynchronize(); }

#endif
