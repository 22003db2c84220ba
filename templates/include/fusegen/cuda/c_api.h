// The C interface on a GPU. The workspace holds the tables of taps first, then a shared head.
#ifndef FUSEGEN_CUDA_C_API_H_
#define FUSEGEN_CUDA_C_API_H_

#include "enqueue.h"

namespace fusegen {
namespace {
namespace cuda {

// Interleaved, since the block kernels read those pixels by the word.
constexpr Layout kSharedLayout = Layout::kHwc;

template <class Pipeline>
size_t table_bytes(const CallLayout<Pipeline>& call) {
  size_t bytes = 0;
  const auto measure = [&](const auto& work) {
    bytes = maximum(bytes, workspace_bytes(work));
    return FUSEGEN_OK;
  };
  call.template each_work<kSharedLayout>(nullptr, nullptr, measure, [](size_t, size_t) {});
  return bytes;
}

template <class Pipeline>
fusegen_status query_workspace(const Pipeline& pipeline, Images images,
                               const fusegen_tensor* tensor, const fusegen_options*,
                               size_t* bytes) {
  if (!bytes) return FUSEGEN_BAD_ARGUMENT;
  *bytes = 0;
  if (images.count == 0) return FUSEGEN_OK;
  const CallLayout<Pipeline> call(pipeline, images, tensor);
  if (!call.status) *bytes = table_bytes(call) + call.shared_bytes();
  return call.status;
}

// If the workspace is too small, `needed` gets what query_workspace gives.
template <class Pipeline>
fusegen_status run(const Pipeline& pipeline, Images images, const fusegen_tensor* tensor,
                   const fusegen_options* options, size_t* needed = nullptr) {
  using Value = typename StageOf<Pipeline>::Value;
  if (images.count == 0) return FUSEGEN_OK;
  const CallLayout<Pipeline> call(pipeline, images, tensor);
  if (const fusegen_status status = check_call(call, images, tensor)) return status;
  const fusegen_options given = options ? *options : fusegen_options{};
  const size_t tables = table_bytes(call), bytes = tables + call.shared_bytes();
  if (bytes > (given.workspace ? given.workspace_bytes : 0)) {
    if (needed) *needed = bytes;
    return FUSEGEN_SMALL_WORKSPACE;
  }
  if (reinterpret_cast<uintptr_t>(given.workspace) % sizeof(int32_t)) return FUSEGEN_BAD_ARGUMENT;

  const auto stream = static_cast<cudaStream_t>(given.stream);
  cudaError_t error = cudaSuccess;
  const auto compute = [&](const auto& work) {
    if (!error) error = enqueue(work, given.workspace, stream);
    return error ? FUSEGEN_CUDA_ERROR : FUSEGEN_OK;
  };
  const auto zero = [&](size_t offset, size_t values) {
    Value* const first = static_cast<Value*>(tensor->data) + offset;
    if (!error)
      error = cudaMemsetAsync(first, pipeline.zero_byte(), values * sizeof(Value), stream);
  };
  call.template each_work<kSharedLayout>(
      tensor->data, static_cast<uint8_t*>(given.workspace) + tables, compute, zero);
  return error ? FUSEGEN_CUDA_ERROR : FUSEGEN_OK;
}

}  // namespace cuda
}  // namespace
}  // namespace fusegen

#endif
