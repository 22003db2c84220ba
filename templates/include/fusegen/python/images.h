// What Python needs of an image kernel on a GPU, besides its C interface. The Pipeline comes before
// this.
#ifndef FUSEGEN_PYTHON_IMAGES_H_
#define FUSEGEN_PYTHON_IMAGES_H_

#include "../cuda/upload.h"
#include "../export.h"
#include "device.h"

// Runs with a workspace that is this call's alone. Returns a fusegen_status, or minus a
// cudaError_t.
FUSEGEN_EXPORT int fusegen_kernel_launch(const double* numbers, const fusegen_image* images,
                                         size_t count, const fusegen_tensor* tensor,
                                         const fusegen_options* given) {
  size_t bytes = 0;
  fusegen_status status =
      fusegen::cuda::run(fusegen::Pipeline{numbers}, {images, count}, tensor, given, &bytes);
  if (status != FUSEGEN_SMALL_WORKSPACE) return status;
  fusegen_options options = *given;
  options.workspace_bytes = bytes;
  const auto stream = static_cast<cudaStream_t>(options.stream);
  if (const int error = fusegen_kernel_allocate(bytes, stream, &options.workspace)) return -error;
  status = fusegen_kernel_run_cuda(numbers, images, count, tensor, &options);
  const int error = fusegen_kernel_free(options.workspace, stream);
  return error ? -error : status;
}

// The next two take valid images that are one host frame with different boxes.

// Gives the bytes that its upload moves, and those that it needs on the device.
FUSEGEN_EXPORT void fusegen_kernel_upload_sizes(const double* numbers, const fusegen_image* images,
                                                size_t count, size_t* sizes) {
  const fusegen::cuda::Upload upload(fusegen::Pipeline{numbers}, {images, count});
  sizes[0] = upload.bytes();
  sizes[1] = upload.frame_bytes();
}

// Returns a cudaError_t. The images then describe the frame in `memory`.
FUSEGEN_EXPORT int fusegen_kernel_upload(const double* numbers, fusegen_image* images, size_t count,
                                         void* memory, cudaStream_t stream) {
  const fusegen::cuda::Upload upload(fusegen::Pipeline{numbers}, {images, count});
  for (size_t i = 0; i < count; ++i) {
    const fusegen_image host = images[i];
    images[i] = upload.on_device(memory);
    images[i].has_box = host.has_box;
    images[i].box = host.box;
  }
  return upload.enqueue(memory, stream);
}

#endif
