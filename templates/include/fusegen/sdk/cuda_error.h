// The message for a failed launch, on both routes into the SDK.
#ifndef FUSEGEN_SDK_CUDA_ERROR_H_
#define FUSEGEN_SDK_CUDA_ERROR_H_

#include <cuda_runtime.h>

#include <string>

namespace fusegen {
namespace {
namespace sdk {

// The usual cause is that MMDeploy's default list of architectures ends at sm_87.
inline std::string launch_error(cudaError_t error) {
  return std::string("CUDA refused the launch: ") + cudaGetErrorString(error) +
         ". If the SDK was not built for this GPU, configure it with "
         "-DCMAKE_CUDA_ARCHITECTURES=<its compute capability, such as 90> and build it again";
}

}  // namespace sdk
}  // namespace
}  // namespace fusegen

#endif
