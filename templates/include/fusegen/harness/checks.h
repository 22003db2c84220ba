// Compares the CPU kernel with the reference's digests, and the CUDA kernel with the CPU's bits.
#ifndef FUSEGEN_HARNESS_CHECKS_H_
#define FUSEGEN_HARNESS_CHECKS_H_

#include <cstdio>

#include "batches.h"

namespace harness {

class Checks {
 public:
  explicit Checks(const Suite& suite) : suite_(suite) {}

  // True if something was compared, and nothing differs.
  bool run() {
    std::vector<Case> mixed;
    for (const Case& c : suite_.cases) {
      check_copies(c, 1);
      if (c.tensor_bytes && mixed.size() < 6) mixed.push_back(c);
    }
    for (const Workload& load : suite_.workloads) check_copies(load.image, load.batch_size);
    if (suite_.mixes && mixed.size() > 1) {
      CpuBatch batch(mixed, suite_.threads, false);
      if (const fusegen_status status = run_cpu(batch)) {
        fail("CPU", "a mixed batch", fusegen_status_text(status));
      }
      check_cuda(batch, "a mixed batch");
    }
    if (failures_ || !compared_) {
      std::printf("Failed: %d differences, %d tensors compared.\n", failures_, compared_);
      return false;
    }
    std::printf(
        "Exact: the %s and portable kernels equal %s on %d inputs, and refuse the %d that it "
        "does.\n",
        kernel_instruction_set(), suite_.reference, compared_, refused_);
#ifdef HARNESS_CUDA
    std::printf("Exact: the CUDA kernel equals the CPU kernel on all of them.\n");
#endif
    return true;
  }

 private:
  void check_copies(const Case& c, size_t count) {
    ++(c.tensor_bytes ? compared_ : refused_);
    for (const bool portable : {false, true}) {
      CpuBatch batch(std::vector<Case>(count, c), suite_.threads, portable);
      if (const char* fault = difference(c, count, batch)) {
        fail(portable ? "portable" : kernel_instruction_set(), c.name, fault);
      }
      if (!portable) check_cuda(batch, c.name);
    }
  }

  const char* difference(const Case& c, size_t count, CpuBatch& batch) const {
    const fusegen_status status = run_cpu(batch);
    if (!c.tensor_bytes) return status ? nullptr : "the reference refuses this input";
    if (status) return fusegen_status_text(status);
    if (batch.output.size() != c.tensor_bytes * count) return "the size differs";
    for (size_t at = 0; at < batch.output.size(); at += c.tensor_bytes) {
      if (digest_of(&batch.output[at], c.tensor_bytes) != c.digest) return "the values differ";
    }
    return nullptr;
  }

  fusegen_status run_cpu(CpuBatch& batch) const {
    const fusegen_status status = batch.run();
    if (suite_.is_float) clear_zero_signs(batch.output, sizeof(kernel_element));
    return status;
  }

  void check_cuda([[maybe_unused]] const CpuBatch& host, [[maybe_unused]] const std::string& name) {
#ifdef HARNESS_CUDA
    CudaBatch batch(host);
    if (batch.run(nullptr) != host.status) return fail("CUDA", name, "the status is not the CPU's");
    if (host.status) return;
    Bytes& result = batch.download();
    if (suite_.is_float) clear_zero_signs(result, sizeof(kernel_element));
    if (result != host.output) fail("CUDA", name, "the values are not the CPU's");
#endif
  }

  void fail(const char* back_end, const std::string& name, const char* fault) {
    ++failures_;
    std::printf("%s, on %s: %s\n", back_end, name.c_str(), fault);
  }

  const Suite& suite_;
  int compared_ = 0, refused_ = 0, failures_ = 0;
};

}  // namespace harness

#endif
