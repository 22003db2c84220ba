// The registry of CUDA kernels for Transforms. The SDK's headers are C++17 and its nvcc gets C++14,
// so the two live in separate files, and either can be built without the other.
#ifndef FUSEGEN_SDK_DEVICES_H_
#define FUSEGEN_SDK_DEVICES_H_

#include <map>
#include <string>

#include "../types.h"

// Not in the anonymous namespace: all translation units with these headers share it.
namespace fusegen_devices {

struct Kernel {
  fusegen_status (*workspace)(const double* numbers, const fusegen_image* image, size_t* bytes);
  fusegen_status (*run)(const double* numbers, const fusegen_image* image,
                        const fusegen_tensor* output, const fusegen_options* options);
  // For a frame on the host: the bytes that `upload` moves, and those that it needs on the device.
  void (*upload_sizes)(const double* numbers, const fusegen_image* image, size_t* moved,
                       size_t* frame);
  // Queues the pixels that the result depends on. The image then describes `memory`.
  fusegen_status (*upload)(const double* numbers, fusegen_image* image, void* memory, void* stream);
};

// What a Transform is given: a Mat at `ori_img`, or a Tensor at `img` that is loaded already.
enum class Input { kMat, kTensor };

struct Kernels {
  Kernel for_mat, for_tensor;
  std::string (*last_error)();  // after FUSEGEN_CUDA_ERROR

  const Kernel& for_input(Input input) const { return input == Input::kMat ? for_mat : for_tensor; }
};

// By tag. Filled before main, and only read after.
inline std::map<std::string, Kernels>& cuda_kernels() {
  static std::map<std::string, Kernels> kernels;
  return kernels;
}

}  // namespace fusegen_devices

#endif
