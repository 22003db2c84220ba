// The checks and queries of the C interface, which are the same on every device.
//
// A generated Pipeline has kLayout, `describe(image)`, which gives the stages up to the result, and
// `finish(stage, canvas)`, which pads that to the size of the batch and encodes it.
#ifndef FUSEGEN_LIBRARY_H_
#define FUSEGEN_LIBRARY_H_

#include "formula.h"
#include "geometry.h"

namespace fusegen {
namespace {

inline fusegen_box box_of(const fusegen_image& image) {
  const Extent whole = extent_of(image);
  return image.has_box ? image.box : fusegen_box{0, 0, whole.width, whole.height};
}

template <class Pipeline>
FUSEGEN_NOINLINE fusegen_status result_size(const Pipeline& pipeline, const fusegen_image& image,
                                            Size* size) {
  const auto stage = pipeline.describe(image);
  if (!first_stage(stage).is_accepted) return FUSEGEN_BAD_IMAGE;
  const fusegen_box box = box_of(image);
  const auto is_length = [](double length) { return length > 0 && length <= DBL_MAX; };
  if (!is_length(box.x1 - box.x0) || !is_length(box.y1 - box.y0)) return FUSEGEN_BAD_BOX;
  if (first_stage(stage).size.is_empty()) return FUSEGEN_BAD_BOX;
  *size = stage.size;
  return size->is_empty() ? FUSEGEN_BAD_GEOMETRY : FUSEGEN_OK;
}

// The images of one call.
struct Images {
  const fusegen_image* first;
  size_t count;

  const fusegen_image* begin() const { return first; }
  const fusegen_image* end() const { return first + count; }
};

// The size of an item of an empty batch: each side that very different images agree on, else 0.
// Formulas cannot tell. A centre crop after a resize names the input's size, but is constant.
template <class Pipeline>
Size constant_size(const Pipeline& pipeline) {
  const Size probes[] = {{640, 480}, {481, 643}, {97, 61}, {2003, 41}, {43, 1999}, {20011, 19997}};
  constexpr int kChannels = decltype(pipeline.describe({}))::kChannels;
  Size common = {-1, -1};
  const auto agree = [](int& known, int side) { known = known < 0 || known == side ? side : 0; };
  for (const Size probe : probes) {
    fusegen_image image = {};
    image.width = probe.width;
    image.height = probe.height;
    image.format = kChannels == 1 ? FUSEGEN_GRAY : kChannels == 3 ? FUSEGEN_BGR : FUSEGEN_BGRA;
    Size size = {};
    if (result_size(pipeline, image, &size)) continue;
    agree(common.width, size.width);
    agree(common.height, size.height);
  }
  return {maximum(common.width, 0), maximum(common.height, 0)};
}

template <class Pipeline>
fusegen_status largest_size(const Pipeline& pipeline, Images images, Size* largest) {
  if (images.count == 0) {
    *largest = constant_size(pipeline);
    return FUSEGEN_OK;
  }
  if (!images.first || images.count > INT32_MAX) return FUSEGEN_BAD_ARGUMENT;
  *largest = {0, 0};
  for (const fusegen_image& image : images) {
    Size size = {};
    if (const fusegen_status status = result_size(pipeline, image, &size)) return status;
    *largest = {maximum(largest->width, size.width), maximum(largest->height, size.height)};
  }
  return FUSEGEN_OK;
}

template <class Pipeline>
auto output_stage(const Pipeline& pipeline, const fusegen_image& image, Size canvas) {
  return pipeline.finish(pipeline.describe(image), extent_of(canvas));
}

template <class Pipeline>
using StageOf = decltype(output_stage(std::declval<Pipeline>(), {}, {}));

template <class Pipeline>
size_t values_in(Size canvas) {
  return static_cast<size_t>(canvas.width) * canvas.height * StageOf<Pipeline>::kChannels;
}

template <class Pipeline>
fusegen_status query_shape(const Pipeline& pipeline, Images images, fusegen_shape* shape) {
  Size size = {};
  if (!shape) return FUSEGEN_BAD_ARGUMENT;
  if (const fusegen_status status = largest_size(pipeline, images, &size)) return status;
  *shape = {StageOf<Pipeline>::kChannels, size.height, size.width};
  return FUSEGEN_OK;
}

template <class Pipeline>
fusegen_status query_geometry(const Pipeline& pipeline, const fusegen_image* image,
                              fusegen_geometry* geometry) {
  // Only the libraries of `fusegen build` and Python have this query.
  static_assert(Pipeline::kInterfaceVersion == FUSEGEN_INTERFACE_VERSION,
                "another fusegen generated this kernel: run `fusegen build` for it again");
  Size size = {};
  if (!image || !geometry) return FUSEGEN_BAD_ARGUMENT;
  if (const fusegen_status status = result_size(pipeline, *image, &size)) return status;
  *geometry = geometry_of(pipeline.describe(*image));
  return FUSEGEN_OK;
}

// The size of each item of the output. `tensor` may be null.
template <class Pipeline>
fusegen_status canvas_for(const Pipeline& pipeline, Images images, const fusegen_tensor* tensor,
                          Size* canvas) {
  Size needed = {};
  if (images.count == 0) return FUSEGEN_OK;
  if (const fusegen_status status = largest_size(pipeline, images, &needed)) return status;
  *canvas = checked(extent_of(Size{tensor && tensor->width ? tensor->width : needed.width,
                                   tensor && tensor->height ? tensor->height : needed.height}));
  if (canvas->is_empty()) return FUSEGEN_BAD_ARGUMENT;
  const bool fits = needed.width <= canvas->width && needed.height <= canvas->height;
  return fits ? FUSEGEN_OK : FUSEGEN_SMALL_OUTPUT;
}

// Validates a whole call, so that it fails before anything is written.
template <class Pipeline>
fusegen_status check_call(const Pipeline& pipeline, Images images, const fusegen_tensor* tensor,
                          Size* canvas) {
  if (images.count == 0) return FUSEGEN_OK;
  const size_t element = sizeof(typename StageOf<Pipeline>::Value);
  if (!tensor || !tensor->data || reinterpret_cast<uintptr_t>(tensor->data) % element != 0) {
    return FUSEGEN_BAD_ARGUMENT;
  }
  if (const fusegen_status status = canvas_for(pipeline, images, tensor, canvas)) return status;
  for (const fusegen_image& image : images) {
    const uintptr_t address = reinterpret_cast<uintptr_t>(image.planes[0]);
    if (!address || address % bytes_of(image.depth) != 0) return FUSEGEN_BAD_ARGUMENT;
  }
  // Divisions cannot overflow.
  const size_t rows = tensor->bytes / element / images.count / StageOf<Pipeline>::kChannels /
                      static_cast<size_t>(canvas->width);
  return rows < static_cast<size_t>(canvas->height) ? FUSEGEN_SMALL_OUTPUT : FUSEGEN_OK;
}

}  // namespace
}  // namespace fusegen

#endif
