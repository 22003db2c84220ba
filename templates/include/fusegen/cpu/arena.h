// Scratch memory for one call: the caller's workspace first, then the heap.
#ifndef FUSEGEN_CPU_ARENA_H_
#define FUSEGEN_CPU_ARENA_H_

#include <exception>
#include <new>
#include <type_traits>
#include <utility>

#include "../arithmetic.h"

#if defined(__SANITIZE_ADDRESS__)
#define FUSEGEN_CHECKED_ARENA 1
#elif defined(__has_feature)
#if __has_feature(address_sanitizer)
#define FUSEGEN_CHECKED_ARENA 1
#endif
#endif

namespace fusegen {
namespace FUSEGEN_PRIVATE {
namespace cpu {

// Returns false if `action` threw, which here means that memory or threads ran out.
template <class Action>
bool try_catch(Action&& action) {
#if defined(__cpp_exceptions) || defined(_CPPUNWIND)
  try {
    action();
  } catch (const std::exception&) {
    return false;
  }
#else
  action();
#endif
  return true;
}

class Arena {
 public:
  static constexpr size_t kAlignment = 64;

  // Freeing a block of the default size teaches glibc to keep its pages between calls.
  Arena(void* workspace, size_t bytes, size_t chunk_bytes = 256 << 10) : chunk_bytes_(chunk_bytes) {
    adopt(workspace, bytes);
  }
  Arena(const Arena&) = delete;
  Arena& operator=(const Arena&) = delete;
  ~Arena() { free_chunks(); }

  // Gives back all that was taken, in an arena with no workspace. It settles on one chunk that is
  // large enough, up to `limit`, so that refilling it allocates nothing.
  FUSEGEN_NOINLINE void clear(size_t limit) {
    if (chunks_ && !chunks_->previous && chunks_->bytes == chunk_bytes_) {
      adopt(chunks_ + 1, chunk_bytes_);
    } else {
      free_chunks();
      adopt(nullptr, 0);
      chunk_bytes_ = clamped(needed_ + needed_ / 4, chunk_bytes_, limit);
    }
    needed_ = kAlignment;
  }

  template <class T>
  T* take(size_t count) {
    return reinterpret_cast<T*>(take_bytes(count * sizeof(T)));
  }

  template <class T, class... Arguments>
  T& make(Arguments&&... arguments) {
    static_assert(std::is_trivially_destructible_v<T>, "an arena runs no destructors");
    return *new (take<T>(1)) T(std::forward<Arguments>(arguments)...);
  }

  // The size of a workspace, at any address, that would have held everything taken so far.
  size_t needed() const { return needed_; }

 private:
  struct alignas(16) Chunk {
    Chunk* previous;
    size_t bytes;
  };

  FUSEGEN_NOINLINE char* take_bytes(size_t size) {
    const size_t bytes = divide_up(size, kAlignment) * kAlignment;
    needed_ += bytes;
#ifdef FUSEGEN_CHECKED_ARENA
    // A block of its own for each array lets AddressSanitizer see its end.
    if (bytes > left_) return allocate(size);
#endif
    if (bytes > left_) {
      const size_t chunk = maximum(bytes + kAlignment, chunk_bytes_);
      adopt(allocate(chunk), chunk);
    }
    left_ -= bytes;
    return std::exchange(next_, next_ + bytes);
  }

  char* allocate(size_t bytes) {
    chunks_ = new (::operator new(sizeof(Chunk) + bytes)) Chunk{chunks_, bytes};
    return reinterpret_cast<char*>(chunks_ + 1);
  }

  void free_chunks() {
    while (chunks_) ::operator delete(std::exchange(chunks_, chunks_->previous));
  }

  void adopt(void* memory, size_t bytes) {
    const size_t skip = minimum(bytes, (0 - reinterpret_cast<uintptr_t>(memory)) % kAlignment);
    next_ = static_cast<char*>(memory) + skip;
    left_ = bytes - skip;
  }

  char* next_ = nullptr;
  size_t chunk_bytes_, left_ = 0, needed_ = kAlignment;
  Chunk* chunks_ = nullptr;
};

}  // namespace cpu
}  // namespace FUSEGEN_PRIVATE
}  // namespace fusegen

#endif
