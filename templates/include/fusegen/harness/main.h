// A harness's main: check everything, then time each workload. Include kernel.h first.
#ifndef FUSEGEN_HARNESS_MAIN_H_
#define FUSEGEN_HARNESS_MAIN_H_

#include "checks.h"

namespace harness {

inline Row row_of(const Workload& load) {
  return {load.image.name, load.batch_size, load.bytes, load.operations};
}

inline void time_workload(const Workload& load, int threads) {
  CpuBatch batch(std::vector<Case>(load.batch_size, load.image), threads, false);
  time_on_cpu(row_of(load), [&] { batch.run(); });
#ifdef HARNESS_CUDA
  CudaBatch device(batch);
  time_on_cuda(
      row_of(load), [&](cudaStream_t stream) { device.upload(stream); },
      [&](cudaStream_t stream) { device.run(stream); });
#endif
}

inline int check_and_time(const Suite& suite) {
  if (!Checks(suite).run()) return 4;
  if (suite.workloads.empty()) return 0;
  print_heading(suite.rate);
  for (const Workload& load : suite.workloads) time_workload(load, suite.threads);
  return 0;
}

inline int run(const Suite& suite) {
  return reporting_cuda_errors([&] { return check_and_time(suite); });
}

}  // namespace harness

#endif
