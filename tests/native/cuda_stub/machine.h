// The state behind the runtime's functions: two devices, their memory and their streams.
//
// A stream does its work as late as it may: when something waits for it. The default stream does
// its work at once, unless CUDA_STUB_DEFER_DEFAULT is set. A GPU may do either, so work on the
// wrong stream, or a missing wait, gives a wrong result. Graphs that are pending on different
// streams take turns, a node at a time.
#ifndef TESTS_CUDA_STUB_MACHINE_H_
#define TESTS_CUDA_STUB_MACHINE_H_

#include <deque>
#include <list>
#include <map>
#include <mutex>
#include <string>

#include "device.h"

using cudaStream_t = struct CUstream_st*;

enum cudaError_t {
  cudaSuccess = 0,
  cudaErrorInvalidValue = 1,
  cudaErrorMemoryAllocation = 2,
  cudaErrorInvalidConfiguration = 9,
  cudaErrorInvalidPitchValue = 12,
  cudaErrorInvalidDevice = 101,
  cudaErrorNoKernelImageForDevice = 209,
  cudaErrorInvalidResourceHandle = 400,
  cudaErrorStreamCaptureUnsupported = 900,
  cudaErrorStreamCaptureUnjoined = 904,
  cudaErrorStreamCaptureIsolation = 905,
  cudaErrorStreamCaptureImplicit = 906
};

namespace cuda_stub {

using Work = std::function<void()>;

enum : int { kDevices = 2, kHost = -1 };

struct Capture {
  std::vector<Work> nodes;
  cudaError_t error = cudaSuccess;  // which ending it gives
};

struct Stream {
  struct Task {
    Work work;
    bool is_node = false;
  };
  int device = 0;
  bool is_default = false, is_destroyed = false;
  // The default stream waits for a stream from cudaStreamCreate, and that for the default stream.
  bool is_blocking = false;
  std::deque<Task> pending;
  uint64_t done = 0;
  Capture* capture = nullptr;
  bool is_forked = false;  // It joined another's capture, which has not waited for it since.

  uint64_t end() const { return done + pending.size(); }
  bool is_at_node() const { return !pending.empty() && pending.front().is_node; }
  void step() {
    const Work work = std::move(pending.front().work);
    pending.pop_front();
    ++done;
    work();
  }
  void run_until(uint64_t position);
};

struct Allocation {
  size_t bytes;
  int device;
};

// What tests may read. `contexts` has a bit for each device that was ever set or used.
struct Counters {
  int64_t launches, allocations, waits, bytes_uploaded, contexts;
};

struct Machine {
  std::recursive_mutex mutex;
  Stream defaults[kDevices];
  std::list<Stream> streams;  // A destroyed one still does its work.
  std::map<cudaStream_t, Stream*> handles;
  std::map<uintptr_t, Allocation> memory;
  Counters counters = {};
  std::string kernels;  // a line for each launch, which names the type of its parameters
};

// Never destroyed, since memory may be freed while the process ends.
inline Machine& machine() {
  static Machine* const the_machine = new Machine;
  return *the_machine;
}

inline void Stream::run_until(uint64_t position) {
  while (done < position) {
    const bool is_node = is_at_node();
    step();
    if (!is_node) continue;
    for (Stream& other : machine().streams) {
      if (&other != this && other.is_at_node()) other.step();
    }
  }
}

inline thread_local int current_device = 0;
inline thread_local bool has_context = false, is_capturing = false;
inline thread_local cudaError_t last_error = cudaSuccess;

// The body of a runtime function that needs the current device's context.
template <class Body>
cudaError_t call(const Body& body) {
  const std::lock_guard<std::recursive_mutex> lock(machine().mutex);
  machine().counters.contexts |= 1 << current_device;
  has_context = true;
  const cudaError_t error = body();
  return error == cudaSuccess ? error : last_error = error;
}

// A handle that was not made here is taken for another library's non-blocking stream.
inline Stream& stream_of(cudaStream_t handle) {
  const bool is_default = reinterpret_cast<uintptr_t>(handle) <= 1;
  const bool is_new = is_default || !machine().handles.count(handle);
  if (is_new && !is_default) machine().handles[handle] = &machine().streams.emplace_back();
  Stream& stream = is_default ? machine().defaults[current_device] : *machine().handles[handle];
  if (is_new) stream.device = current_device;
  stream.is_default = is_default;
  if (stream.is_destroyed) fault("a stream is used after it was destroyed");
  return stream;
}

// Work that waits for all that `other` has now.
inline Work waiting_for(Stream& other) {
  return [&other, end = other.end()] { other.run_until(end); };
}

inline cudaError_t enqueue(cudaStream_t handle, Work work, bool is_node = false) {
  Stream& stream = stream_of(handle);
  if (stream.device != current_device) return cudaErrorInvalidResourceHandle;
  if (stream.capture) {
    stream.capture->nodes.push_back(std::move(work));
    return cudaSuccess;
  }
  if (stream.is_blocking)
    stream.pending.push_back({waiting_for(machine().defaults[stream.device])});
  for (Stream& other : machine().streams) {
    if (stream.is_default && other.is_blocking && other.device == stream.device) {
      stream.pending.push_back({waiting_for(other)});
    }
  }
  stream.pending.push_back({std::move(work), is_node});
  if (stream.is_default && !std::getenv("CUDA_STUB_DEFER_DEFAULT")) stream.run_until(stream.end());
  return cudaSuccess;
}

inline cudaError_t wait_for_device(int device) {
  if (is_capturing) return cudaErrorStreamCaptureUnsupported;
  ++machine().counters.waits;
  for (Stream& stream : machine().streams) {
    if (stream.device == device) stream.run_until(stream.end());
  }
  machine().defaults[device].run_until(machine().defaults[device].end());
  return cudaSuccess;
}

// Null for memory that was neither allocated nor placed here.
inline const Allocation* allocation_at(uintptr_t address) {
  auto after = machine().memory.upper_bound(address);
  if (after == machine().memory.begin()) return nullptr;
  --after;
  return address - after->first < after->second.bytes ? &after->second : nullptr;
}

inline cudaError_t allocate(void** memory, size_t bytes, int device) {
  if (posix_memalign(memory, 256, bytes) != 0) return cudaErrorMemoryAllocation;
  std::memset(*memory, 0xcd, bytes);
  machine().memory[reinterpret_cast<uintptr_t>(*memory)] = {bytes, device};
  ++machine().counters.allocations;
  return cudaSuccess;
}

// Any word of a kernel's parameters may be a pointer.
inline void check_pointers(const void* parameters, size_t bytes) {
  for (size_t at = 0; at + sizeof(uintptr_t) <= bytes; at += sizeof(uintptr_t)) {
    uintptr_t word;
    std::memcpy(&word, static_cast<const char*>(parameters) + at, sizeof word);
    const Allocation* found = word ? allocation_at(word) : nullptr;
    if (found && found->device != kHost && found->device != current_device) {
      fault("a kernel is given another device's memory");
    }
  }
}

// C++ cannot read a function's __launch_bounds__, so a kernel takes them from its parameters' type.
template <class Parameters>
constexpr auto thread_limit(int) -> decltype(uint64_t{Parameters::kThreads}) {
  return Parameters::kThreads;
}
template <class Parameters>
constexpr uint64_t thread_limit(...) {
  return 1024;
}

}  // namespace cuda_stub

// For tests that load a library with ctypes.
#define CUDA_STUB_EXPORT extern "C" __attribute__((used, visibility("default"))) inline

CUDA_STUB_EXPORT cuda_stub::Counters* cuda_stub_counters() {
  return &cuda_stub::machine().counters;
}

// Says that the caller's memory is on a device. With 0 bytes, takes that back.
CUDA_STUB_EXPORT void cuda_stub_place(uintptr_t address, size_t bytes, int device) {
  cuda_stub::machine().memory[address] = {bytes, device};
  if (!bytes) cuda_stub::machine().memory.erase(address);
}

// The driver's. A context is its device's number plus one.
CUDA_STUB_EXPORT int cuCtxGetCurrent(intptr_t* context) {
  *context = cuda_stub::has_context ? cuda_stub::current_device + 1 : 0;
  return 0;
}

// Only for the device's number. It needs no context. A test's own arrays pass for device 0's.
CUDA_STUB_EXPORT int cuPointerGetAttribute(int* device, int, uintptr_t address) {
  const cuda_stub::Allocation* found = cuda_stub::allocation_at(address);
  *device = found ? std::max(found->device, 0) : 0;
  return 0;
}

CUDA_STUB_EXPORT int cuCtxSetCurrent(intptr_t context) {
  cuda_stub::has_context = context != 0;
  if (context) cuda_stub::current_device = static_cast<int>(context) - 1;
  return 0;
}

#endif
