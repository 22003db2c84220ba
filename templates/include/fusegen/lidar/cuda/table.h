// A concurrent hash table. The slot of a key depends on the order of the threads.
#ifndef FUSEGEN_LIDAR_CUDA_TABLE_H_
#define FUSEGEN_LIDAR_CUDA_TABLE_H_

#include "../hashing.h"
#include "queue.h"

namespace fusegen {
namespace {
namespace lidar {
namespace cuda {

enum : Key { kNoKey = ~Key{0} };

struct Table {
  Table(BumpAllocator& allocator, size_t count)
      : slots(count),
        keys(allocator.take<Key>(slots.count())),
        first_row(allocator.take<int32_t>(slots.count())) {}

  void clear(Queue& queue) const {
    queue.fill<Key>(keys, slots.count(), kNoKey).fill<int32_t>(first_row, slots.count(), INT32_MAX);
  }

  // Returns the key's slot, which no other key has.
  __device__ size_t insert(Key key) const {
    for (size_t slot = slots.home(key);; slot = slots.next(slot)) {
      const Key found = atomicCAS(keys + slot, Key{kNoKey}, key);
      if (found == kNoKey || found == key) return slot;
    }
  }

  HashSlots slots;
  Key* keys;
  int32_t* first_row;  // The first row with each key.
};

}  // namespace cuda
}  // namespace lidar
}  // namespace
}  // namespace fusegen

#endif
