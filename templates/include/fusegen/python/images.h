// What Python needs of an image kernel on a GPU, besides its C interface. The Pipeline comes before
// this.
#ifndef FUSEGEN_PYTHON_IMAGES_H_
#define FUSEGEN_PYTHON_IMAGES_H_

#include <cstring>

#include "../cuda/upload.h"
#include "../export.h"
#include "dlpack.h"

// Returns as bytes `count` copies of an image, each `step` bytes after the one before. `boxes` may
// be null.
FUSEGEN_EXPORT void* fusegen_kernel_repeat(const fusegen_image* image, size_t count, ptrdiff_t step,
                                           const fusegen_box* boxes) {
  void* const bytes = python::api.new_bytes(nullptr, static_cast<ptrdiff_t>(count * sizeof *image));
  if (!bytes) return nullptr;
  char* const images = python::api.bytes_data(bytes);
  for (size_t i = 0; i < count; ++i) {
    fusegen_image copy = *image;
    copy.planes[0] += static_cast<ptrdiff_t>(i) * step;
    if (boxes) {
      copy.has_box = 1;
      copy.box = boxes[i];
    }
    std::memcpy(images + i * sizeof copy, &copy, sizeof copy);
  }
  return bytes;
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
