// Queues a hook's stage on the SDK's stream.
#ifndef FUSEGEN_SDK_HOOK_CUDA_H_
#define FUSEGEN_SDK_HOOK_CUDA_H_

#include "../cuda/enqueue.h"
#include "cuda_error.h"
#include "hook.h"

namespace fusegen {
namespace {
namespace sdk {

// Returns an error, or null.
template <Layout L, class Stage>
const char* run(const Stage& stage, const fusegen_image& image, float* tensor, void* stream) {
  // The SDK has no filter that needs a workspace.
  const cudaError_t error =
      cuda::enqueue(work_of<L>(image, stage, tensor), nullptr, static_cast<cudaStream_t>(stream));
  if (error == cudaSuccess) return nullptr;
  thread_local std::string message;
  message = launch_error(error);
  return message.c_str();
}

}  // namespace sdk
}  // namespace
}  // namespace fusegen

#endif
