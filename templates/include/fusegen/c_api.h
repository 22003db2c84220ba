// The checks and queries of the C interface, which are the same on every device.
#ifndef FUSEGEN_C_API_H_
#define FUSEGEN_C_API_H_

#include "call.h"
#include "items.h"

namespace fusegen {
namespace FUSEGEN_PRIVATE {

// The size of an item of an empty batch: each side that very different images agree on, else 0.
// Formulas cannot tell. A centre crop after a resize names the input's size, but is constant.
template <class Pipeline>
Size constant_size(const Pipeline& pipeline) {
  const Size probes[] = {{640, 480}, {481, 643}, {97, 61}, {2003, 41}, {43, 1999}, {20011, 19997}};
  constexpr int kChannels =
      std::decay_t<decltype(first_stage(pipeline.describe({}, {})))>::kChannels;
  Size common = {-1, -1};
  const auto agree = [](int& known, int side) { known = known < 0 || known == side ? side : 0; };
  for (const Size probe : probes) {
    fusegen_image image = {};
    image.width = probe.width;
    image.height = probe.height;
    image.format = kChannels == 1 ? FUSEGEN_GRAY : kChannels == 3 ? FUSEGEN_BGR : FUSEGEN_BGRA;
    Size size = {};
    int items = 0;
    if (measure_item(pipeline, image, {0, 1}, &size, &items)) continue;
    agree(common.width, size.width);
    agree(common.height, size.height);
  }
  return {maximum(common.width, 0), maximum(common.height, 0)};
}

template <class Pipeline>
fusegen_status query_shape(const Pipeline& pipeline, Images images, fusegen_shape* shape) {
  if (!shape) return FUSEGEN_BAD_ARGUMENT;
  Size size = {};
  if (images.count == 0) {
    size = constant_size(pipeline);
  } else {
    const CallLayout<Pipeline> call(pipeline, images, nullptr);
    if (call.status) return call.status;
    size = call.canvas;
  }
  *shape = {StageOf<Pipeline>::kChannels, size.height, size.width};
  return FUSEGEN_OK;
}

template <class Pipeline>
fusegen_status query_result(const Pipeline& pipeline, Images images, const fusegen_tensor* tensor,
                            fusegen_result* result) {
  if (!result || images.count == 0) return FUSEGEN_BAD_ARGUMENT;
  const CallLayout<Pipeline> call(pipeline, images, tensor);
  if (call.status) return call.status;
  *result = {call.values() * sizeof(typename StageOf<Pipeline>::Value), call.items, 0, {}};
  const auto add = [&](double length) {
    result->shape[result->rank++] = static_cast<int64_t>(length);
  };
  if (Pipeline::kStacks) add(static_cast<double>(call.units()));
  add(static_cast<double>(Pipeline::kStacks ? call.unit_rows : call.rows));
  for (int i = 0; i < kMaxRowRank && call.row_shape[i] != 0; ++i) add(call.row_shape[i]);
  return FUSEGEN_OK;
}

// `frames` is 1 but for a clip.
template <class Pipeline>
fusegen_status query_item(const Pipeline& pipeline, const fusegen_image* image, int frames,
                          int index, fusegen_item* item) {
  // Only the libraries of `fusegen build` and Python have this query.
  static_assert(Pipeline::kInterfaceVersion == FUSEGEN_INTERFACE_VERSION,
                "another fusegen generated this kernel: run `fusegen build` for it again");
  Size size = {};
  int items = 0;
  if (!image || !item || frames < 1 || index < 0) return FUSEGEN_BAD_ARGUMENT;
  if (const fusegen_status status = measure_item(pipeline, *image, {0, frames}, &size, &items))
    return status;
  if (index >= items) return FUSEGEN_BAD_ARGUMENT;
  if (index > 0) {
    if (const fusegen_status status =
            measure_item(pipeline, *image, {index, frames}, &size, &items))
      return status;
  }
  const Affine m = from_source(pipeline.describe(*image, {index, frames})), back = inverse(m);
  *item = {size.width,
           size.height,
           {{back.a, back.b, back.c, back.d, back.e, back.f}, {m.a, m.b, m.c, m.d, m.e, m.f}}};
  return FUSEGEN_OK;
}

template <class Pipeline>
fusegen_status query_geometry(const Pipeline& pipeline, const fusegen_image* image,
                              fusegen_geometry* geometry) {
  fusegen_item item;
  if (!geometry) return FUSEGEN_BAD_ARGUMENT;
  if (const fusegen_status status = query_item(pipeline, image, 1, 0, &item)) return status;
  *geometry = item.geometry;
  return FUSEGEN_OK;
}

// The Pipeline's `measure(source, at, values)` writes whole numbers, such as a grid of patches.
template <class Pipeline>
fusegen_status query_measures(const Pipeline& pipeline, const fusegen_image* image, int frames,
                              int64_t* values) {
  Size size = {};
  int items = 0;
  if (!image || !values || frames < 1) return FUSEGEN_BAD_ARGUMENT;
  const ItemIndex at = {0, frames};
  if (const fusegen_status status = measure_item(pipeline, *image, at, &size, &items))
    return status;
  pipeline.measure(extent_of(first_stage(pipeline.describe(*image, at)).size), at, values);
  return FUSEGEN_OK;
}

// Validates a whole call, so that it fails before anything is written.
template <class Pipeline>
fusegen_status check_call(const CallLayout<Pipeline>& call, Images images,
                          const fusegen_tensor* tensor) {
  const size_t element = sizeof(typename StageOf<Pipeline>::Value);
  if (!tensor || !tensor->data || reinterpret_cast<uintptr_t>(tensor->data) % element != 0) {
    return FUSEGEN_BAD_ARGUMENT;
  }
  if (call.status) return call.status;
  for (const fusegen_image& image : images) {
    const uintptr_t address = reinterpret_cast<uintptr_t>(image.planes[0]);
    if (!address || address % bytes_of(image.depth) != 0) return FUSEGEN_BAD_ARGUMENT;
  }
  return tensor->bytes / element < call.values() ? FUSEGEN_SMALL_OUTPUT : FUSEGEN_OK;
}

}  // namespace FUSEGEN_PRIVATE
}  // namespace fusegen

#endif
