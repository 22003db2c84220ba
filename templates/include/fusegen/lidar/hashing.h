// Open addressing for the keys of cells. A table's size follows its keys, never the grid.
#ifndef FUSEGEN_LIDAR_HASHING_H_
#define FUSEGEN_LIDAR_HASHING_H_

#include "../arithmetic.h"

namespace fusegen {
namespace {
namespace lidar {

// CUDA's atomics take this type, which uint64_t need not be.
using Key = unsigned long long;

// Two rounds: one multiplication maps a grid to a lattice, in which a third of a scan's pillars can
// collide.
FUSEGEN_SHARED Key hash(Key key) {
  const Key golden = 0x9e3779b97f4a7c15ull, once = key * golden;
  return (once ^ once >> 32) * golden;
}

class HashSlots {
 public:
  // Collisions cost mispredicted branches, so a table that fits the cache anyway is kept emptier.
  explicit HashSlots(size_t keys) {
    const size_t wanted = maximum(2 * keys, minimum<size_t>(8 * keys, 1 << 16));
    while (count() < wanted) ++bits_;
  }

  FUSEGEN_SHARED size_t count() const { return size_t{1} << bits_; }
  FUSEGEN_SHARED size_t next(size_t slot) const { return (slot + 1) & (count() - 1); }
  FUSEGEN_SHARED size_t home(Key key) const {
    return static_cast<size_t>(hash(key) >> (64 - bits_));
  }
  // An index into a bitmap with eight bits for each slot.
  FUSEGEN_SHARED size_t filter_bit(Key key) const {
    return static_cast<size_t>(hash(key) >> (61 - bits_));
  }

 private:
  int bits_ = 1;
};

}  // namespace lidar
}  // namespace
}  // namespace fusegen

#endif
