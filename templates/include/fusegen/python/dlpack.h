// DLPack's capsules, in the versioned form and in the one before it.
#ifndef FUSEGEN_PYTHON_DLPACK_H_
#define FUSEGEN_PYTHON_DLPACK_H_

#include <cstdint>
#include <new>

#include "../export.h"
#include "pool.h"

namespace python {
namespace {

// DLTensor, DLManagedTensor and DLManagedTensorVersioned.
struct Tensor {
  void* data;
  int32_t device_type, device, dimensions;
  uint8_t code, bits;
  uint16_t lanes;
  int64_t *shape, *strides;
  uint64_t offset;
};
struct Unversioned {
  Tensor tensor;
  void* context;
  void (*deleter)(Unversioned*);
};
struct Versioned {
  uint32_t major, minor;
  void* context;
  void (*deleter)(Versioned*);
  uint64_t flags;
  Tensor tensor;
};

// A capsule keeps only a pointer to its name.
constexpr char kUnversioned[] = "dltensor", kVersioned[] = "dltensor_versioned";

// The few functions of Python's that are needed, which saves needing its headers.
struct Api {
  int (*capsule_is_valid)(void* capsule, const char* name);
  void* (*capsule_pointer)(void* capsule, const char* name);
  void* (*new_capsule)(void* pointer, const char* name, void (*destroy)(void* capsule));
  void* (*new_bytes)(const char* bytes, ptrdiff_t size);
  char* (*bytes_data)(void* bytes);
} api;

template <class Managed>
Managed* opened(void* capsule, const char* name) {
  return static_cast<Managed*>(
      api.capsule_is_valid(capsule, name) ? api.capsule_pointer(capsule, name) : nullptr);
}

// A tensor with no pointers but its address: VIEW in runtime/cuda/dlpack.py. Strides count
// elements.
struct View {
  enum : int { kMaxDimensions = 8 };
  uint64_t address;
  int64_t flags, device, dimensions, code, bits, lanes;
  int64_t shape[kMaxDimensions], strides[kMaxDimensions];
};

// A consumer may free this from any thread, or after Python has ended, so it holds nothing of
// Python's.
struct Export {
  View view;
  Unversioned unversioned;
  Versioned versioned;

  template <class Managed>
  static void destroy(Managed* managed) {
    Export* const self = static_cast<Export*>(managed->context);
    Pool::instance().release(managed->tensor.data);
    delete self;
  }

  // A consumer that takes the tensor over renames its capsule.
  static void destroy_capsule(void* capsule) {
    if (auto* const managed = opened<Unversioned>(capsule, kUnversioned)) destroy(managed);
    if (auto* const managed = opened<Versioned>(capsule, kVersioned)) destroy(managed);
  }
};

}  // namespace
}  // namespace python

FUSEGEN_EXPORT void fusegen_kernel_set_python_api(const void* api) {
  python::api = *static_cast<const python::Api*>(api);
}

// Returns a View as bytes. They are empty for a tensor that cannot be read. The capsule stays its
// owner.
FUSEGEN_EXPORT void* fusegen_kernel_view(void* capsule) {
  using namespace python;
  const auto* const versioned = opened<Versioned>(capsule, kVersioned);
  const auto* const unversioned = opened<Unversioned>(capsule, kUnversioned);
  const Tensor* const t = versioned && versioned->major == 1 ? &versioned->tensor
                          : unversioned                      ? &unversioned->tensor
                                                             : nullptr;
  if (!t || t->dimensions > View::kMaxDimensions) return api.new_bytes("", 0);
  View view = {reinterpret_cast<uintptr_t>(t->data) + t->offset,
               static_cast<int64_t>(versioned ? versioned->flags : 0),
               t->device,
               t->dimensions,
               t->code,
               t->bits,
               t->lanes,
               {},
               {}};
  int64_t packed = 1;
  for (int i = t->dimensions - 1; i >= 0; packed *= t->shape[i--]) {
    view.shape[i] = t->shape[i];
    view.strides[i] = t->strides ? t->strides[i] : packed;
  }
  return api.new_bytes(reinterpret_cast<const char*>(&view), sizeof view);
}

// Returns a capsule that shares a block of the pool, or null.
FUSEGEN_EXPORT void* fusegen_kernel_export(const void* view, int is_versioned) {
  using namespace python;
  Export* const owner = new (std::nothrow) Export{*static_cast<const View*>(view), {}, {}};
  if (!owner) return nullptr;
  View& v = owner->view;
  const int32_t cuda = 2;
  const Tensor tensor = {reinterpret_cast<void*>(v.address),
                         cuda,
                         static_cast<int32_t>(v.device),
                         static_cast<int32_t>(v.dimensions),
                         static_cast<uint8_t>(v.code),
                         static_cast<uint8_t>(v.bits),
                         1,
                         v.shape,
                         v.strides,
                         0};
  owner->unversioned = {tensor, owner, Export::destroy};
  owner->versioned = {1, 0, owner, Export::destroy, 0, tensor};
  Pool::instance().add_owner(tensor.data);
  return is_versioned ? api.new_capsule(&owner->versioned, kVersioned, Export::destroy_capsule)
                      : api.new_capsule(&owner->unversioned, kUnversioned, Export::destroy_capsule);
}

#endif
