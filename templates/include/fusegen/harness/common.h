// What the harnesses of images and of point clouds share: digests, device memory and timing.
#ifndef FUSEGEN_HARNESS_COMMON_H_
#define FUSEGEN_HARNESS_COMMON_H_

#include <algorithm>
#include <array>
#include <chrono>
#include <cstdint>
#include <cstdio>
#include <cstring>
#include <string>
#include <vector>

#ifdef HARNESS_CUDA
#include "graph.h"
#endif

namespace harness {

using Bytes = std::vector<uint8_t>;

// An output is filled with this before a run, so that an unwritten value is noticed.
constexpr uint8_t kUnwritten = 0xa5;

// zlib's CRC-32.
inline uint32_t digest_of(const uint8_t* bytes, size_t count) {
  std::array<uint32_t, 256> table;
  for (uint32_t i = 0; i < 256; ++i) {
    table[i] = i;
    for (int bit = 0; bit < 8; ++bit) table[i] = table[i] >> 1 ^ (table[i] & 1) * 0xedb88320;
  }
  uint32_t digest = ~0u;
  for (size_t i = 0; i < count; ++i) digest = table[(digest ^ bytes[i]) & 255] ^ digest >> 8;
  return ~digest;
}

using Samples = std::vector<double>;  // seconds a call

constexpr int kSamples = 13, kCallsInAGraph = 20;
constexpr double kSampleSeconds = 0.01;

template <class Action>
Samples time_calls(Action action) {
  const auto seconds_for = [&](int calls) {
    const auto start = std::chrono::steady_clock::now();
    for (int i = 0; i < calls; ++i) action();
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  };
  // Finding how many calls make a sample is the warm-up too.
  action();
  int calls = 1;
  while (seconds_for(calls) < kSampleSeconds && calls < 1 << 24) calls *= 2;
  Samples samples(kSamples);
  for (double& sample : samples) sample = seconds_for(calls) / calls;
  return samples;
}

// What is timed. The counts are for one item of the batch.
struct Row {
  std::string name;
  size_t batch_size;
  uint64_t bytes, operations;

  // A copy reads and writes each byte, so half as many make the same traffic.
  size_t copy_bytes() const { return bytes * batch_size / 2 + 1; }
};

inline void print_heading(const char* rate) {
  std::printf("\n%-15s %5s  %-12s %11s %6s %10s %8s %8s %7s\n", "source", "batch", "", "median us",
              "spread", rate, "GB/s", "GFLOP/s", "of copy");
}

// Prints one row, and returns its median. `copy` is the median of a copy of the same bytes.
inline double report(const Row& row, const char* what, Samples samples, double copy = 0) {
  std::sort(samples.begin(), samples.end());
  const double median = samples[kSamples / 2], rate = row.batch_size / median;
  const double spread = (samples[kSamples * 3 / 4] - samples[kSamples / 4]) / median;
  std::printf("%-15s %5zu  %-12s %11.2f %5.1f%% %10.0f %8.2f", row.name.c_str(), row.batch_size,
              what, median * 1e6, spread * 100, rate, rate * row.bytes / 1e9);
  if (copy > 0) std::printf(" %8.2f %6.0f%%", rate * row.operations / 1e9, copy / median * 100);
  std::printf("\n");
  return median;
}

template <class Run>
void time_on_cpu(const Row& row, Run run) {
  Bytes from(row.copy_bytes(), 1), to(from.size());
  void* volatile target = to.data();  // so that the compiler cannot drop the copy
  const Samples copies = time_calls([&] { std::memcpy(target, from.data(), from.size()); });
  const double copy = report(row, "CPU copy", copies);
  report(row, "CPU", time_calls(run), copy);
}

#ifdef HARNESS_CUDA

inline Owned<void*> allocate(size_t bytes, bool pinned = false) {
  void* memory = nullptr;
  bytes += bytes == 0;
  check(pinned ? cudaMallocHost(&memory, bytes) : cudaMalloc(&memory, bytes));
  return {memory, pinned ? cudaFreeHost : cudaFree};
}

inline void copy(void* to, const void* from, size_t bytes, cudaStream_t stream) {
  check(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, stream));
}

// `upload` and `run` each take a stream.
template <class Upload, class Run>
void time_on_cuda(const Row& row, Upload upload, Run run) {
  const auto source = allocate(row.copy_bytes()), sink = allocate(row.copy_bytes());
  const auto graph = [](auto enqueue) { return time_graph(kCallsInAGraph, kSamples, enqueue); };
  const double copy_seconds = report(row, "CUDA copy", graph([&](cudaStream_t stream) {
                                       copy(sink.get(), source.get(), row.copy_bytes(), stream);
                                     }));
  report(row, "CUDA", graph(run), copy_seconds);
  report(row, "with upload", graph([&](cudaStream_t stream) {
           upload(stream);
           run(stream);
         }));
}

#endif

// Returns the exit status of `body`, or 1 if CUDA fails.
template <class Body>
int reporting_cuda_errors(Body body) {
#ifdef HARNESS_CUDA
  try {
    cudaDeviceProp properties;
    check(cudaGetDeviceProperties(&properties, 0));
    std::printf("GPU: %s\n", properties.name);
    return body();
  } catch (const CudaFailure& failure) {
    std::fprintf(stderr, "CUDA failed: %s\n", cudaGetErrorString(failure.error));
    return 1;
  }
#else
  return body();
#endif
}

}  // namespace harness

#endif
