// A batch with its buffers, for repeated runs. Include kernel.h first.
#ifndef FUSEGEN_HARNESS_BATCHES_H_
#define FUSEGEN_HARNESS_BATCHES_H_

#include "cases.h"

namespace harness {

struct CpuBatch {
  std::vector<Bytes> pixels;
  std::vector<fusegen_image> images;
  Bytes output, workspace;
  fusegen_options options = {};
  fusegen_status status;  // of the queries

  CpuBatch(const std::vector<Case>& cases, int threads, bool portable) {
    for (const Case& c : cases) {
      for (size_t frame = 0; frame < c.frames; ++frame) {
        images.push_back(image_of(c, pixels.emplace_back(pixels_of(c, frame)).data()));
      }
    }
    options.threads = threads;
    options.portable = portable;
    fusegen_result result = {};
    size_t needed = 0;
    status = kernel_result(images.data(), images.size(), nullptr, &result);
    if (!status)
      status = kernel_workspace(images.data(), images.size(), nullptr, &options, &needed);
    output.assign(status ? 0 : result.bytes, kUnwritten);
    workspace.resize(needed);
    options.workspace = workspace.data();
    options.workspace_bytes = needed;
  }

  fusegen_status run() {
    const fusegen_tensor tensor = {output.data(), output.size(), 0, 0};
    return status ? status : kernel_run(images.data(), images.size(), &tensor, &options);
  }
};

#ifdef HARNESS_CUDA

// The same inputs as a CpuBatch, on the GPU.
class CudaBatch {
 public:
  explicit CudaBatch(const CpuBatch& host)
      : images_(host.images), result_(host.output.size(), kUnwritten) {
    for (const Bytes& pixels : host.pixels) {
      Item item = {allocate(pixels.size(), true), allocate(pixels.size()), pixels.size()};
      std::memcpy(item.pinned.get(), pixels.data(), pixels.size());
      const uint8_t*& plane = images_[items_.size()].planes[0];
      plane = static_cast<const uint8_t*>(item.device.get()) + (plane - pixels.data());
      items_.push_back(std::move(item));
    }
    status_ = kernel_workspace_cuda(images_.data(), images_.size(), nullptr, nullptr, &needed_);
    workspace_ = allocate(needed_);
    output_ = allocate(result_.size());
    if (!status_) copy(output_.get(), result_.data(), result_.size(), nullptr);
    upload(nullptr);
    check(cudaStreamSynchronize(nullptr));
  }

  void upload(cudaStream_t stream) {
    for (const Item& item : items_) copy(item.device.get(), item.pinned.get(), item.bytes, stream);
  }

  fusegen_status run(cudaStream_t stream) {
    if (status_) return status_;
    const fusegen_tensor tensor = {output_.get(), result_.size(), 0, 0};
    fusegen_options options = {};
    options.workspace = workspace_.get();
    options.workspace_bytes = needed_;
    options.stream = stream;
    const fusegen_status status =
        kernel_run_cuda(images_.data(), images_.size(), &tensor, &options);
    if (status == FUSEGEN_CUDA_ERROR) throw CudaFailure{cudaGetLastError()};
    return status;
  }

  // Waits for a run on the default stream.
  Bytes& download() {
    copy(result_.data(), output_.get(), result_.size(), nullptr);
    check(cudaStreamSynchronize(nullptr));
    return result_;
  }

 private:
  struct Item {
    Owned<void*> pinned, device;
    size_t bytes;
  };

  std::vector<fusegen_image> images_;
  std::vector<Item> items_;
  Bytes result_;
  Owned<void*> output_{nullptr, cudaFree}, workspace_{nullptr, cudaFree};
  size_t needed_ = 0;
  fusegen_status status_;
};

#endif

}  // namespace harness

#endif
