// A hash table that many threads fill at once. Where a key lands depends on their order.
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
  Table(Carver& carver, size_t count)
      : slots(count),
        keys(carver.take<Key>(slots.count())),
        least(carver.take<int32_t>(slots.count())) {}

  void clear(Queue& queue) const {
    queue.fill<Key>(keys, slots.count(), kNoKey).fill<int32_t>(least, slots.count(), INT32_MAX);
  }

  // Returns the key's slot, which no other key has.
  __device__ size_t claim(Key key) const {
    for (size_t slot = slots.first(key);; slot = slots.after(slot)) {
      const Key found = atomicCAS(keys + slot, Key{kNoKey}, key);
      if (found == kNoKey || found == key) return slot;
    }
  }

  Slots slots;
  Key* keys;
  int32_t* least;  // The first row with each key.
};

}  // namespace cuda
}  // namespace lidar
}  // namespace
}  // namespace fusegen

#endif
