// Tables that depend only on sizes, such as taps and shuffles, kept from call to call. Each is
// found by what it was computed from, so no table can be stale, and images that share a width share
// one.
#ifndef FUSEGEN_CPU_TABLE_CACHE_H_
#define FUSEGEN_CPU_TABLE_CACHE_H_

#include <atomic>
#include <cstring>

#include "../types.h"
#include "arena.h"

namespace fusegen {
namespace FUSEGEN_PRIVATE {
namespace cpu {

// The bytes of everything that a table is computed from. The parts must have no padding.
template <size_t Size = 0>
struct TableKey {
  char bytes[64] = {};
  static_assert(Size <= sizeof bytes, "the key is too long");

  template <class... Parts>
  auto with(const Parts&... parts) const {
    TableKey<(Size + ... + sizeof(Parts))> key;
    std::memcpy(key.bytes, bytes, Size);
    size_t end = Size;
    ((std::memcpy(key.bytes + end, &parts, sizeof parts), end += sizeof parts), ...);
    return key;
  }
};

// One thread's tables. The one that was used least recently makes room.
class TableCache {
 public:
  static constexpr int kEntries = 16;
  static constexpr size_t kMaxTableBytes = 1 << 20;

  // Returns what `build(arena)` returned for this key. The type of `build` is part of the key.
  template <class Key, class Build>
  auto& get(const Key& key, Arena& scratch, const Build& build) {
    using Table = std::remove_reference_t<decltype(build(scratch))>;
    static char kind;
    Entry* const entry = find(&kind, key.bytes);
    if (!entry) return build(scratch);
    if (!entry->table) entry->table = &build(entry->arena);
    return *static_cast<Table*>(entry->table);
  }

  // Until this is called, every table that was returned stays valid.
  FUSEGEN_NOINLINE void finish_item() {
    ++item_;
    FUSEGEN_SHORT_CODE
    for (Entry& entry : entries_) {
      if (entry.arena.needed() > kMaxTableBytes) entry.clear();
    }
  }

 private:
  struct Entry {
    const void* kind = nullptr;
    uint64_t last_item = 0;
    void* table = nullptr;
    char key[sizeof(TableKey<>)];
    Arena arena{nullptr, 0, 16 << 10};

    void clear() {
      table = nullptr;
      arena.clear(kMaxTableBytes);
    }
  };

  // Null if this item uses every entry.
  FUSEGEN_NOINLINE Entry* find(const void* kind, const char* key) {
    Entry* oldest = entries_;
    FUSEGEN_SHORT_CODE
    for (Entry& entry : entries_) {
      if (entry.kind == kind && entry.table && !std::memcmp(entry.key, key, sizeof entry.key)) {
        entry.last_item = item_;
        return &entry;
      }
      if (entry.last_item < oldest->last_item) oldest = &entry;
    }
    if (oldest->last_item == item_) return nullptr;
    oldest->clear();
    oldest->kind = kind;
    std::memcpy(oldest->key, key, sizeof oldest->key);
    oldest->last_item = item_;
    return oldest;
  }

  Entry entries_[kEntries];
  uint64_t item_ = 1;
};

// What a fusegen_plan is: a cache for each thread that uses it at one time.
class TableCachePool {
  struct alignas(64) Slot {
    std::atomic<bool> is_taken{false};
    TableCache* cache = nullptr;
  };

 public:
  // A cache for one item. Nothing waits: with every cache taken, the item has none.
  class Lease {
   public:
    // `plan` may be null. A thread of a call starts at its own cache, which its core has seen.
    Lease(TableCachePool* plan, int thread) {
      for (int i = 0; plan && !slot_ && i < kSlots; ++i) {
        Slot& slot = plan->slots_[(thread + i) % kSlots];
        if (!slot.is_taken.exchange(true, std::memory_order_acquire)) slot_ = &slot;
      }
      if (slot_ && !slot_->cache) slot_->cache = new (std::nothrow) TableCache;
    }
    Lease(const Lease&) = delete;

    ~Lease() {
      if (cache()) cache()->finish_item();
      if (slot_) slot_->is_taken.store(false, std::memory_order_release);
    }

    TableCache* cache() const { return slot_ ? slot_->cache : nullptr; }

   private:
    Slot* slot_ = nullptr;
  };

  ~TableCachePool() {
    for (Slot& slot : slots_) delete slot.cache;
  }

 private:
  static constexpr int kSlots = 64;
  Slot slots_[kSlots];
};

inline fusegen_plan* create_plan() {
  return reinterpret_cast<fusegen_plan*>(new (std::nothrow) TableCachePool);
}
inline TableCachePool* plan_of(fusegen_plan* handle) {
  return reinterpret_cast<TableCachePool*>(handle);
}
inline void destroy_plan(fusegen_plan* handle) { delete plan_of(handle); }

// For callers with nowhere to keep a handle, such as the SDK's hook. It is never destroyed, because
// their threads may outlive static objects.
inline fusegen_plan* static_plan() {
  static fusegen_plan* const plan = create_plan();
  return plan;
}

}  // namespace cpu
}  // namespace FUSEGEN_PRIVATE
}  // namespace fusegen

#endif
