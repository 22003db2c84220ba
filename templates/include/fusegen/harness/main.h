// A harness's course: check everything, then time each workload. kernel.h comes before this.
#ifndef FUSEGEN_HARNESS_MAIN_H_
#define FUSEGEN_HARNESS_MAIN_H_

#include <algorithm>
#include <chrono>
#include <cstring>

#include "checks.h"

namespace harness {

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

// Prints one row, and returns its median. `copy` is the median of a copy of the same bytes.
inline double report(const Workload& load, const char* what, Samples samples, double copy = 0) {
  std::sort(samples.begin(), samples.end());
  const double median = samples[kSamples / 2], rate = load.batch_size / median;
  const double spread = (samples[kSamples * 3 / 4] - samples[kSamples / 4]) / median;
  std::printf("%-15s %5zu  %-12s %11.2f %5.1f%% %10.0f %8.2f", name_of(load.image).c_str(),
              load.batch_size, what, median * 1e6, spread * 100, rate, rate * load.bytes / 1e9);
  if (copy > 0) std::printf(" %8.2f %6.0f%%", rate * load.operations / 1e9, copy / median * 100);
  std::printf("\n");
  return median;
}

inline void time_workload(const Workload& load, int threads) {
  CpuBatch batch(std::vector<Case>(load.batch_size, load.image), threads, false);
  // A copy reads and writes each byte, so half as many make the same traffic.
  const size_t half = load.bytes * load.batch_size / 2 + 1;
  Bytes from(half, 1), to(half);
  void* volatile target = to.data();  // so that the compiler cannot drop the copy
  double copy =
      report(load, "CPU copy", time_calls([&] { std::memcpy(target, from.data(), half); }));
  report(load, "CPU", time_calls([&] { batch.run(); }), copy);
#ifdef HARNESS_CUDA
  CudaBatch device(batch);
  const auto source = allocate(half), sink = allocate(half);
  const auto graph = [](auto enqueue) { return time_graph(kCallsInAGraph, kSamples, enqueue); };
  copy = report(load, "CUDA copy", graph([&](cudaStream_t stream) {
                  CudaBatch::copy(sink.get(), source.get(), half, stream);
                }));
  report(load, "CUDA", graph([&](cudaStream_t stream) { device.run(stream); }), copy);
  report(load, "with upload", graph([&](cudaStream_t stream) {
           device.upload(stream);
           device.run(stream);
         }));
#endif
}

inline int check_and_time(const Suite& suite) {
  if (!Checks(suite).run()) return 4;
  if (suite.workloads.empty()) return 0;
  std::printf("\n%-15s %5s  %-12s %11s %6s %10s %8s %8s %7s\n", "source", "batch", "", "median us",
              "spread", "images/s", "GB/s", "GFLOP/s", "of copy");
  for (const Workload& load : suite.workloads) time_workload(load, suite.threads);
  return 0;
}

inline int run(const Suite& suite) {
#ifdef HARNESS_CUDA
  try {
    cudaDeviceProp properties;
    check(cudaGetDeviceProperties(&properties, 0));
    std::printf("GPU: %s\n", properties.name);
    return check_and_time(suite);
  } catch (const CudaFailure& failure) {
    std::fprintf(stderr, "CUDA failed: %s\n", cudaGetErrorString(failure.error));
    return 1;
  }
#else
  return check_and_time(suite);
#endif
}

}  // namespace harness

#endif
