// The C interface on a GPU.
#ifndef FUSEGEN_CUDA_LIBRARY_H_
#define FUSEGEN_CUDA_LIBRARY_H_

#include "enqueue.h"

namespace fusegen {
namespace {
namespace cuda {

template <class Pipeline>
auto describer(const Pipeline& pipeline, Size canvas) {
  return [&pipeline, canvas](const fusegen_image& image) {
    return output_stage(pipeline, image, canvas);
  };
}

template <class Pipeline>
fusegen_status query_workspace(const Pipeline& pipeline, Images images,
                               const fusegen_tensor* tensor, const fusegen_options*,
                               size_t* bytes) {
  Size canvas = {};
  if (!bytes) return FUSEGEN_BAD_ARGUMENT;
  if (const fusegen_status status = canvas_for(pipeline, images, tensor, &canvas)) return status;
  *bytes = workspace_bytes(images, describer(pipeline, canvas));
  return FUSEGEN_OK;
}

template <class Pipeline>
fusegen_status run(const Pipeline& pipeline, Images images, const fusegen_tensor* tensor,
                   const fusegen_options* options) {
  Size canvas = {};
  if (const fusegen_status status = check_call(pipeline, images, tensor, &canvas)) return status;
  if (images.count == 0) return FUSEGEN_OK;
  const fusegen_options given = options ? *options : fusegen_options{};
  const auto describe = describer(pipeline, canvas);
  if (workspace_bytes(images, describe) > (given.workspace ? given.workspace_bytes : 0))
    return FUSEGEN_SMALL_WORKSPACE;
  if (reinterpret_cast<uintptr_t>(given.workspace) % sizeof(int32_t)) return FUSEGEN_BAD_ARGUMENT;

  auto* const output = static_cast<typename StageOf<Pipeline>::Value*>(tensor->data);
  const cudaError_t error = enqueue<Pipeline::kLayout>(images, describe, output, given.workspace,
                                                       static_cast<cudaStream_t>(given.stream));
  return error == cudaSuccess ? FUSEGEN_OK : FUSEGEN_CUDA_ERROR;
}

}  // namespace cuda
}  // namespace
}  // namespace fusegen

#endif
