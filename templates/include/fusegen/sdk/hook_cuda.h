// Queues a hook's stage on the SDK's stream.
#ifndef FUSEGEN_SDK_HOOK_CUDA_H_
#define FUSEGEN_SDK_HOOK_CUDA_H_

#include "../cuda/launch.h"
#include "hook.h"

namespace fusegen {
namespace {
namespace sdk {

// Returns a fault, or null.
template <Layout L, class Stage>
const char* run(const Stage& stage, const fusegen_image& image, float* tensor, void* stream) {
  const cudaError_t error =
      cuda::store<L>(stage, source_of(image), tensor, static_cast<cudaStream_t>(stream));
  return error == cudaSuccess ? nullptr : cudaGetErrorString(error);
}

}  // namespace sdk
}  // namespace
}  // namespace fusegen

#endif
