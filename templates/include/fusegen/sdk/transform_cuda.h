// Registers a Pipeline's CUDA kernel for its Transform.
#ifndef FUSEGEN_SDK_TRANSFORM_CUDA_H_
#define FUSEGEN_SDK_TRANSFORM_CUDA_H_

#include "../cuda/library.h"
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
