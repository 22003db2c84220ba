// What Python needs of the CUDA runtime. It is compiled into each kernel's library, so that both
// see the same current device. A function that returns an int returns a cudaError_t.
#ifndef FUSEGEN_PYTHON_DEVICE_H_
#define FUSEGEN_PYTHON_DEVICE_H_

#include <algorithm>
#include <cstdint>
#include <new>

#include "../export.h"
#include "../harness/graph.h"

namespace python {

using harness::check;
using Memory = std::shared_ptr<void>;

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

// DLPack's DLTensor and DLManagedTensor.
struct Tensor {
  void* data;
  int32_t device_type, device, dimensions;
  uint8_t code, bits;
  uint16_t lanes;
  int64_t *shape, *strides;
  uint64_t offset;
};
struct ManagedTensor {
  Tensor tensor;
  void* context;
  void (*deleter)(ManagedTensor*);
};

// A consumer may free this from any thread, or after Python has ended, so it holds nothing of
// Python's.
struct Export {
  ManagedTensor managed;
  std::vector<int64_t> shape, strides;
  Memory memory;
};

// Python's PyCapsule_IsValid and PyCapsule_GetPointer. Its headers are not needed for two.
inline int (*capsule_is_valid)(void* capsule, const char* name);
inline void* (*capsule_pointer)(void* capsule, const char* name);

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

// Gives -1 for memory that no GPU can read.
FUSEGEN_EXPORT int fusegen_kernel_device_of(const void* address, int* device) {
  return python::error_of([&] {
    cudaPointerAttributes attributes;
    python::check(cudaPointerGetAttributes(&attributes, address));
    *device = attributes.type == cudaMemoryTypeUnregistered ? -1 : attributes.device;
  });
}

FUSEGEN_EXPORT int fusegen_kernel_use_device(int device, int* before) {
  return python::error_of([&] {
    python::check(cudaGetDevice(before));
    python::check(cudaSetDevice(device));
  });
}

FUSEGEN_EXPORT int fusegen_kernel_allocate(size_t bytes, int pinned, python::Memory** memory,
                                           void** address) {
  return python::error_of([&] {
    python::check(pinned ? cudaMallocHost(address, bytes) : cudaMalloc(address, bytes));
    *memory = new python::Memory(*address, pinned ? cudaFreeHost : cudaFree);
  });
}

FUSEGEN_EXPORT void fusegen_kernel_release(python::Memory* memory) { delete memory; }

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

// Returns a copy of `tensor` that shares the memory, or null.
FUSEGEN_EXPORT python::ManagedTensor* fusegen_kernel_export(const python::Memory* memory,
                                                            const python::Tensor* tensor) {
  using python::Export;
  python::ManagedTensor* managed = nullptr;
  python::error_of([&] {
    const int n = tensor->dimensions;
    Export* owner = new Export{
        {}, {tensor->shape, tensor->shape + n}, {tensor->strides, tensor->strides + n}, *memory};
    managed = &owner->managed;
    *managed = {*tensor, owner,
                [](python::ManagedTensor* self) { delete static_cast<Export*>(self->context); }};
    managed->tensor.shape = owner->shape.data();
    managed->tensor.strides = owner->strides.data();
  });
  return managed;
}

FUSEGEN_EXPORT void fusegen_kernel_set_capsule_api(decltype(python::capsule_is_valid) is_valid,
                                                   decltype(python::capsule_pointer) pointer) {
  python::capsule_is_valid = is_valid;
  python::capsule_pointer = pointer;
}

// A consumer that takes the tensor over renames its capsule.
FUSEGEN_EXPORT void fusegen_kernel_destroy_capsule(void* capsule) {
  if (!python::capsule_is_valid(capsule, "dltensor")) return;
  auto* managed = static_cast<python::ManagedTensor*>(python::capsule_pointer(capsule, "dltensor"));
  managed->deleter(managed);
}

#endif
