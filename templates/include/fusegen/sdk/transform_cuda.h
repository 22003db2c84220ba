// Registers a Pipeline's CUDA kernel for its Transform.
#ifndef FUSEGEN_SDK_TRANSFORM_CUDA_H_
#define FUSEGEN_SDK_TRANSFORM_CUDA_H_

#include "../cuda/c_api.h"
#include "../cuda/upload.h"
#include "cuda_error.h"
#include "devices.h"

namespace fusegen {
namespace {
namespace sdk {

template <class Pipeline>
fusegen_devices::Kernel cuda_kernel() {
  return {[](const double* numbers, const fusegen_image* image, size_t* bytes) {
            return cuda::query_workspace(Pipeline{numbers}, {image, 1}, nullptr, nullptr, bytes);
          },
          [](const double* numbers, const fusegen_image* image, const fusegen_tensor* output,
             const fusegen_options* options) {
            return cuda::run(Pipeline{numbers}, {image, 1}, output, options);
          },
          [](const double* numbers, const fusegen_image* image, size_t* moved, size_t* frame) {
            const cuda::Upload upload(Pipeline{numbers}, {image, 1});
            *moved = upload.bytes();
            *frame = upload.frame_bytes();
          },
          [](const double* numbers, fusegen_image* image, void* memory, void* stream) {
            const cuda::Upload upload(Pipeline{numbers}, {image, 1});
            *image = upload.on_device(memory);
            const cudaError_t error = upload.enqueue(memory, static_cast<cudaStream_t>(stream));
            return error == cudaSuccess ? FUSEGEN_OK : FUSEGEN_CUDA_ERROR;
          }};
}

template <class ForMat, class ForTensor = ForMat>
struct CudaRegistration {
  explicit CudaRegistration(const char* tag) {
    fusegen_devices::cuda_kernels()[tag] = {cuda_kernel<ForMat>(), cuda_kernel<ForTensor>(),
                                            [] { return launch_error(cudaGetLastError()); }};
  }
};

}  // namespace sdk
}  // namespace
}  // namespace fusegen

#endif
