// The C interface on a GPU: packs a batch into as few launches as its parameters allow.
#ifndef FUSEGEN_CUDA_LIBRARY_H_
#define FUSEGEN_CUDA_LIBRARY_H_

#include <algorithm>

#include "../library.h"
#include "launch.h"

namespace fusegen {
namespace {
namespace cuda {

inline bool have_same_layout(const fusegen_image& a, const fusegen_image& b) {
  const fusegen_box box = box_of(a), other = box_of(b);
  return a.width == b.width && a.height == b.height && a.format == b.format && a.depth == b.depth &&
         a.matrix == b.matrix && a.full_range == b.full_range && a.strides[0] == b.strides[0] &&
         a.strides[1] == b.strides[1] && a.third_stride == b.third_stride &&
         std::equal(a.pixel_strides, a.pixel_strides + 3, b.pixel_strides) &&
         a.channel_stride == b.channel_stride && box.x0 == other.x0 && box.y0 == other.y0 &&
         box.x1 == other.x1 && box.y1 == other.y1;
}

inline bool needs_own_shape(Images images, const fusegen_image& image) {
  return &image == images.first || !have_same_layout(image, (&image)[-1]);
}

template <class Pipeline>
size_t workspace_bytes(const Pipeline& pipeline, Images images) {
  size_t words = 0;
  for (const fusegen_image& image : images) {
    if (needs_own_shape(images, image)) words += table_words(pipeline.describe(image));
  }
  return words * sizeof(int32_t);
}

template <class Pipeline>
fusegen_status query_workspace(const Pipeline& pipeline, Images images,
                               const fusegen_tensor* tensor, const fusegen_options*,
                               size_t* bytes) {
  Size canvas = {};
  if (!bytes) return FUSEGEN_BAD_ARGUMENT;
  if (const fusegen_status status = canvas_for(pipeline, images, tensor, &canvas)) return status;
  *bytes = workspace_bytes(pipeline, images);
  return FUSEGEN_OK;
}

template <class Pipeline>
fusegen_status run(const Pipeline& pipeline, Images images, const fusegen_tensor* tensor,
                   const fusegen_options* options) {
  using Stage = StageOf<Pipeline>;
  Size canvas = {};
  if (const fusegen_status status = check_call(pipeline, images, tensor, &canvas)) return status;
  if (images.count == 0) return FUSEGEN_OK;
  const fusegen_options given = options ? *options : fusegen_options{};
  const size_t needed = workspace_bytes(pipeline, images);
  if (needed > (given.workspace ? given.workspace_bytes : 0)) return FUSEGEN_SMALL_WORKSPACE;
  if (reinterpret_cast<uintptr_t>(given.workspace) % sizeof(int32_t)) return FUSEGEN_BAD_ARGUMENT;

  const cudaStream_t stream = static_cast<cudaStream_t>(given.stream);
  FullBatch<Stage> batch = {};
  batch.output = static_cast<typename Stage::Value*>(tensor->data);
  const auto flush = [&] {
    if (needed > 0 && launch_tables(batch, stream) != cudaSuccess) return false;
    if (launch<Pipeline::kLayout>(batch, stream) != cudaSuccess) return false;
    batch.output += batch.items * values_in<Pipeline>(canvas);
    batch.shapes = batch.items = 0;
    return true;
  };

  int32_t *tables = nullptr, *free_words = static_cast<int32_t*>(given.workspace);
  for (const fusegen_image& image : images) {
    const bool is_new = needs_own_shape(images, image);
    if (!batch.has_room(is_new) && !flush()) return FUSEGEN_CUDA_ERROR;
    const Stage stage = output_stage(pipeline, image, canvas);
    if (is_new || batch.shapes == 0) {
      if (is_new) tables = std::exchange(free_words, free_words + table_words(stage));
      batch.add_shape(stage, tables);
    }
    batch.add_item(first_stage(stage).source);
  }
  return flush() ? FUSEGEN_OK : FUSEGEN_CUDA_ERROR;
}

}  // namespace cuda
}  // namespace
}  // namespace fusegen

#endif
