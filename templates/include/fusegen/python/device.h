// What Python needs of the CUDA runtime. It is compiled into each kernel's library, so that both
// see the same current device. A function that returns an int returns a cudaError_t.
#ifndef FUSEGEN_PYTHON_DEVICE_H_
#define FUSEGEN_PYTHON_DEVICE_H_

#include <algorithm>
#include <cstdint>
#include <map>
#include <mutex>
#include <new>

#include "../export.h"
#include "../harness/graph.h"

namespace python {
namespace {

using harness::check;

template <class Action>
int error_of(Action action) {
  try {
    action();
    return cudaSuccess;
  } catch (const harness::CudaFailure& failure) {
    cudaGetLastError();  // It is reported here, and must not be blamed on a later call.
    return failure.error;
  } catch (const std::bad_alloc&) {
    return cudaErrorMemoryAllocation;
  }
}

// By default, a capture on any thread fails if memory is managed meanwhile.
struct BesideCaptures {
  cudaStreamCaptureMode mode = cudaStreamCaptureModeRelaxed;
  BesideCaptures() { cudaThreadExchangeStreamCaptureMode(&mode); }
  ~BesideCaptures() { cudaThreadExchangeStreamCaptureMode(&mode); }
};

// The current device's. Its default pool gives all free memory back at each wait, and others may
// depend on that setting.
cudaMemPool_t memory_pool() {
  static std::mutex mutex;
  static std::map<int, cudaMemPool_t> pools;
  cudaMemPoolProps properties = {};
  properties.allocType = cudaMemAllocationTypePinned;
  properties.location.type = cudaMemLocationTypeDevice;
  check(cudaGetDevice(&properties.location.id));
  const std::lock_guard<std::mutex> lock(mutex);
  cudaMemPool_t& pool = pools[properties.location.id];
  if (pool) return pool;
  uint64_t kept_bytes = 256 << 20;
  check(cudaMemPoolCreate(&pool, &properties));
  check(cudaMemPoolSetAttribute(pool, cudaMemPoolAttrReleaseThreshold, &kept_bytes));
  return pool;
}

}  // namespace
}  // namespace python

FUSEGEN_EXPORT const char* fusegen_kernel_error_text(int error) {
  return cudaGetErrorString(static_cast<cudaError_t>(error));
}

FUSEGEN_EXPORT int fusegen_kernel_last_error() { return cudaGetLastError(); }

FUSEGEN_EXPORT int fusegen_kernel_device_name(char* name) {
  return python::error_of([&] {
    int device = 0;
    cudaDeviceProp properties;
    python::check(cudaGetDevice(&device));
    python::check(cudaGetDeviceProperties(&properties, device));
    std::copy_n(properties.name, sizeof properties.name, name);
  });
}

// Gives -1 if CUDA fails.
FUSEGEN_EXPORT int fusegen_kernel_current_device() {
  int device = -1;
  cudaGetDevice(&device);
  return device;
}

FUSEGEN_EXPORT int fusegen_kernel_set_device(int device) {
  return python::error_of([&] { python::check(cudaSetDevice(device)); });
}

FUSEGEN_EXPORT int fusegen_kernel_is_capturing(cudaStream_t stream) {
  cudaStreamCaptureStatus status = cudaStreamCaptureStatusNone;
  if (cudaStreamIsCapturing(stream, &status) == cudaSuccess)
    return status != cudaStreamCaptureStatusNone;
  // The default stream fails so while another captures. The status then means nothing.
  return cudaGetLastError() == cudaErrorStreamCaptureImplicit;
}

// In a capture, the memory is the graph's own.
FUSEGEN_EXPORT int fusegen_kernel_allocate(size_t bytes, cudaStream_t stream, void** memory) {
  const python::BesideCaptures mode;
  return python::error_of([&] {
    python::check(cudaMallocFromPoolAsync(memory, bytes, python::memory_pool(), stream));
  });
}

FUSEGEN_EXPORT int fusegen_kernel_free(void* memory, cudaStream_t stream) {
  const python::BesideCaptures mode;
  return cudaFreeAsync(memory, stream);
}

FUSEGEN_EXPORT int fusegen_kernel_wait_for_device() { return cudaDeviceSynchronize(); }

// Pinned memory comes with an event, which marks the end of its last upload.
FUSEGEN_EXPORT int fusegen_kernel_pin(size_t bytes, void** memory, cudaEvent_t* event) {
  return python::error_of([&] {
    python::check(cudaMallocHost(memory, bytes));
    harness::Owned<void*> owned(*memory, cudaFreeHost);
    python::check(cudaEventCreateWithFlags(event, cudaEventDisableTiming));
    owned.release();
  });
}

FUSEGEN_EXPORT void fusegen_kernel_unpin(void* memory, cudaEvent_t event) {
  const python::BesideCaptures mode;
  cudaEventSynchronize(event);
  cudaEventDestroy(event);
  cudaFreeHost(memory);
}

FUSEGEN_EXPORT int fusegen_kernel_upload_pinned(void* to, const void* from, size_t bytes,
                                                cudaStream_t stream, cudaEvent_t event) {
  return python::error_of([&] {
    python::check(cudaMemcpyAsync(to, from, bytes, cudaMemcpyHostToDevice, stream));
    python::check(cudaEventRecord(event, stream));
  });
}

FUSEGEN_EXPORT int fusegen_kernel_wait_for_event(cudaEvent_t event) {
  return cudaEventSynchronize(event);
}

FUSEGEN_EXPORT int fusegen_kernel_copy(void* to, const void* from, size_t bytes,
                                       cudaStream_t stream) {
  return cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, stream);
}

FUSEGEN_EXPORT int fusegen_kernel_synchronize(cudaStream_t stream) {
  return cudaStreamSynchronize(stream);
}

// What is queued on `later` from now on waits for all that is on `earlier`.
FUSEGEN_EXPORT int fusegen_kernel_order(cudaStream_t earlier, cudaStream_t later) {
  return python::error_of([&] {
    const auto event = harness::recorded_event(earlier, cudaEventDisableTiming);
    python::check(cudaStreamWaitEvent(later, event.get(), 0));
  });
}

FUSEGEN_EXPORT int fusegen_kernel_time_graph(void (*enqueue)(cudaStream_t), int calls, int samples,
                                             double* seconds) {
  return python::error_of(
      [&] { std::copy_n(harness::time_graph(calls, samples, enqueue).data(), samples, seconds); });
}

#endif
