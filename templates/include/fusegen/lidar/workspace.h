// Scratch memory. A `Scratch` takes its arrays from a BumpAllocator in its constructor, so the same
// code measures a workspace and divides it.
#ifndef FUSEGEN_LIDAR_WORKSPACE_H_
#define FUSEGEN_LIDAR_WORKSPACE_H_

#include "../arithmetic.h"
#include "types.h"

namespace fusegen {
namespace {
namespace lidar {

// Rows are numbered in 32 bits, and so are the slots of a hash table that is half full.
constexpr size_t kMaxRows = (size_t{1} << 30) - 1;

class BumpAllocator {
 public:
  explicit BumpAllocator(void* memory = nullptr)
      : memory_(static_cast<char*>(memory)),
        used_((0 - reinterpret_cast<uintptr_t>(memory)) % kAlignment) {}

  template <class T>
  T* take(size_t count) {
    T* const array = memory_ ? reinterpret_cast<T*>(memory_ + used_) : nullptr;
    used_ += divide_up<size_t>(count * sizeof(T), kAlignment) * kAlignment;
    return array;
  }

  // Enough for a workspace at any alignment.
  size_t needed() const { return used_ + kAlignment; }

 private:
  enum : size_t { kAlignment = 64 };
  char* memory_;
  size_t used_;
};

template <class Scratch, class Job>
size_t bytes_of(const Job& job) {
  BumpAllocator allocator;
  static_cast<void>(Scratch(allocator, job));
  return allocator.needed();
}

template <class Scratch, class Job>
fusegen_status report_bytes(const Job& job, size_t* bytes) {
  if (!bytes) return FUSEGEN_BAD_ARGUMENT;
  *bytes = bytes_of<Scratch>(job);
  return FUSEGEN_OK;
}

// Calls `work` with a Scratch in the caller's workspace.
template <class Scratch, class Job, class Work>
fusegen_status in_workspace(const Job& job, const fusegen_options* options, Work work) {
  if (!options || !options->workspace || options->workspace_bytes < bytes_of<Scratch>(job)) {
    return FUSEGEN_SMALL_WORKSPACE;
  }
  BumpAllocator allocator(options->workspace);
  return work(Scratch(allocator, job));
}

// An empty array may be null.
template <class T>
bool is_array(const void* data, size_t count) {
  return count == 0 || (data && reinterpret_cast<uintptr_t>(data) % alignof(T) == 0);
}

}  // namespace lidar
}  // namespace
}  // namespace fusegen

#endif
