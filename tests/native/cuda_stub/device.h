// What device code sees: blocks of threads, barriers, shared memory and intrinsics.
//
// Each thread is a fiber, which runs until its next barrier. Blocks and threads run in a shuffled
// order, so code that lacks a barrier gives a wrong result. What would hang or fault on a GPU ends
// the process with a message.
#ifndef TESTS_CUDA_STUB_DEVICE_H_
#define TESTS_CUDA_STUB_DEVICE_H_

#include <ucontext.h>

#include <algorithm>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <functional>
#include <utility>
#include <vector>

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/asan_interface.h>
#define CUDA_STUB_IF_ASAN(call) call
#else
#define CUDA_STUB_IF_ASAN(call)
#endif

// For the stand-in's own loops, which would otherwise take most of a sanitized test's time.
#define CUDA_STUB_UNCHECKED __attribute__((noinline, no_sanitize("address", "undefined")))

#define __global__
#define __device__
#define __host__
#define __forceinline__ inline
#define __launch_bounds__(...)
// Only dynamic shared memory works, under the name below.
#define __shared__

struct dim3 {
  unsigned x, y, z;
  dim3(unsigned width = 1, unsigned height = 1, unsigned depth = 1)
      : x(width), y(height), z(depth) {}
  uint64_t count() const { return uint64_t{x} * y * z; }
  dim3 index(uint64_t i) const { return dim3(i % x, i / x % y, i / x / y); }
};
struct alignas(16) int4 {
  int x, y, z, w;
};

// One kernel runs at a time, so these need not be thread-local.
inline dim3 threadIdx, blockIdx, blockDim, gridDim;
inline int4 fusegen_shared_memory[48 * 1024 / sizeof(int4)];

namespace cuda_stub {

[[noreturn]] inline void fault(const char* what) {
  std::fprintf(stderr, "CUDA stand-in: %s\n", what);
  std::abort();
}

// If a test lists any buffers here, __ldg may read only them. AddressSanitizer alone misses the
// bytes just before a buffer that is not aligned.
inline std::vector<std::pair<uintptr_t, uintptr_t>> readable;

CUDA_STUB_UNCHECKED inline void check_load(const void* pointer, size_t bytes) {
  const uintptr_t address = reinterpret_cast<uintptr_t>(pointer);
  if (address % bytes != 0) fault("a load is misaligned");
  const auto *buffer = readable.data(), *const end = buffer + readable.size();
  if (buffer == end) return;
  for (; buffer != end; ++buffer) {
    if (address >= buffer->first && address + bytes <= buffer->second) return;
  }
  fault("a load leaves its buffer");
}

struct Context {
  void* registers[5];
  const void* stack = nullptr;
  size_t stack_bytes = 0;
};

struct Fiber : Context {
  ucontext_t start;
  bool has_started = false;
  dim3 thread;
  int barrier = 0;  // the line that it waits at, or 0 once its thread has returned
};

inline Context scheduler;
inline Fiber* running;
inline Fiber* idle[1024];
inline int idle_count;
inline const std::function<void()>* kernel_body;

// swapcontext would make two system calls a switch.
CUDA_STUB_UNCHECKED inline void jump(Context* to, const ucontext_t* start) {
  if (start) setcontext(start);
  __builtin_longjmp(to->registers, 1);
}

CUDA_STUB_UNCHECKED inline void switch_to(Context* from, Context* to, const ucontext_t* start) {
  [[maybe_unused]] void* fake_stack = nullptr;
  CUDA_STUB_IF_ASAN(__sanitizer_start_switch_fiber(&fake_stack, to->stack, to->stack_bytes));
  if (!__builtin_setjmp(from->registers)) jump(to, start);
  CUDA_STUB_IF_ASAN(
      __sanitizer_finish_switch_fiber(fake_stack, from == &scheduler ? nullptr : &scheduler.stack,
                                      from == &scheduler ? nullptr : &scheduler.stack_bytes));
}

CUDA_STUB_UNCHECKED inline void wait_at(int line) {
  running->barrier = line;
  switch_to(running, &scheduler, nullptr);
}

CUDA_STUB_UNCHECKED inline void run_threads() {
  CUDA_STUB_IF_ASAN(
      __sanitizer_finish_switch_fiber(nullptr, &scheduler.stack, &scheduler.stack_bytes));
  for (;; wait_at(0)) (*kernel_body)();
}

inline Fiber* new_fiber() {
  Fiber* fiber = new Fiber;
  fiber->stack_bytes = 128 * 1024;
  void* stack = std::malloc(fiber->stack_bytes);
  fiber->stack = stack;
  getcontext(&fiber->start);
  fiber->start.uc_stack.ss_sp = stack;
  fiber->start.uc_stack.ss_size = fiber->stack_bytes;
  fiber->start.uc_link = nullptr;
  makecontext(&fiber->start, run_threads, 0);
  return fiber;
}

// Visits 0 to count - 1 in an order that differs from one use to the next, and not between runs.
struct Shuffle {
  uint64_t count, at, stride;

  explicit Shuffle(uint64_t n) : count(n) {
    static const uint64_t primes[] = {2654435761u, 2246822519u, 3266489917u, 4294967291u};
    static uint64_t state = 1;
    state = state * 6364136223846793005u + 1442695040888963407u;
    at = (state >> 20) % n;
    stride = primes[state >> 62] % n;
    if (state >> 61 & 1) stride = n - stride;
  }
  CUDA_STUB_UNCHECKED uint64_t next() { return at = (at + stride) % count; }
};

CUDA_STUB_UNCHECKED inline void run_block() {
  const unsigned count = static_cast<unsigned>(blockDim.count());
  Fiber* waiting[1024];
  for (bool is_first = true;; is_first = false) {
    Shuffle order(count);
    int barrier = 0;
    for (unsigned n = 0; n < count; ++n) {
      const unsigned i = static_cast<unsigned>(order.next());
      if (is_first) {
        waiting[i] = idle_count ? idle[--idle_count] : new_fiber();
        waiting[i]->thread = blockDim.index(i);
      }
      Fiber* fiber = running = waiting[i];
      threadIdx = fiber->thread;
      const ucontext_t* start = fiber->has_started ? nullptr : &fiber->start;
      fiber->has_started = true;
      switch_to(&scheduler, fiber, start);
      if (n > 0 && fiber->barrier != barrier) fault("not all threads reach the same barrier");
      barrier = fiber->barrier;
      if (!barrier) idle[idle_count++] = fiber;
    }
    if (!barrier) return;
  }
}

inline void run_grid(const std::function<void()>& body, dim3 grid, dim3 block, size_t shared) {
  kernel_body = &body;
  gridDim = grid;
  blockDim = block;
  uint8_t* const memory = reinterpret_cast<uint8_t*>(fusegen_shared_memory);
  const size_t rest = sizeof fusegen_shared_memory - shared;
  std::memset(memory + shared, 0x5a, rest);
  CUDA_STUB_IF_ASAN(__asan_poison_memory_region(memory + shared, rest));
  Shuffle order(grid.count());
  for (uint64_t n = 0; n < grid.count(); ++n) {
    blockIdx = grid.index(order.next());
    std::memset(memory, 0x81 + n % 127, shared);  // garbage
    run_block();
  }
  CUDA_STUB_IF_ASAN(__asan_unpoison_memory_region(memory + shared, rest));
  if (rest &&
      (memory[shared] != 0x5a || std::memcmp(memory + shared, memory + shared + 1, rest - 1))) {
    fault("a store leaves the block's shared memory");
  }
}

}  // namespace cuda_stub

inline void __syncthreads(int line = __builtin_LINE()) { cuda_stub::wait_at(line); }

template <class T>
T __ldg(const T* address) {
  cuda_stub::check_load(address, sizeof(T));
  return *address;
}

inline unsigned __umulhi(unsigned a, unsigned b) { return uint64_t{a} * b >> 32; }

inline unsigned __funnelshift_r(unsigned low, unsigned high, unsigned bits) {
  return static_cast<unsigned>((uint64_t{high} << 32 | low) >> (bits & 31));
}

CUDA_STUB_UNCHECKED inline unsigned __byte_perm(unsigned low, unsigned high, unsigned selectors) {
  const uint64_t bytes = uint64_t{high} << 32 | low;
  unsigned result = 0;
  for (int i = 0; i < 4; ++i) result |= (bytes >> 8 * (selectors >> 4 * i & 7) & 255) << 8 * i;
  return result;
}

inline float __uint_as_float(unsigned bits) {
  float value;
  std::memcpy(&value, &bits, sizeof value);
  return value;
}

// Threads run one at a time, so these need not be atomic.
template <class T>
T atomicCAS(T* address, T expected, T value) {
  const T old = *address;
  if (old == expected) *address = value;
  return old;
}
template <class T>
T atomicAdd(T* address, T value) {
  return atomicCAS(address, *address, *address + value);
}
template <class T>
T atomicMin(T* address, T value) {
  return atomicCAS(address, *address, value < *address ? value : *address);
}

#endif
