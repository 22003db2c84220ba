// A libFuzzer target for the C interface. Each array is as large as the call says, and no larger.
// "libraries.h" includes the generated headers and defines LIBRARIES(X), for ENTRY.
#include <fuzzer/FuzzedDataProvider.h>

#include <cstdlib>
#include <vector>

#include "libraries.h"

namespace {

struct Library {
  decltype(&first_shape) shape;
  decltype(&first_geometry) geometry;
  decltype(&first_workspace) workspace;
  decltype(&first_run) run;
  decltype(&first_result) result;
  decltype(&first_item) item;
  decltype(&tiles_measures) measures;
  size_t measure_count;
  bool has_view, takes_clips;
  size_t element;
  fusegen_plan* plan;
};

#define ENTRY(name, ...)                                                                      \
  {name##_shape, name##_geometry, name##_workspace,       name##_run,          name##_result, \
   name##_item,  __VA_ARGS__,     sizeof(name##_element), name##_plan_create()},
const Library kLibraries[] = {LIBRARIES(ENTRY)};

// Mostly plausible, and now and then any bits at all.
template <class T>
T number(FuzzedDataProvider& data, int low, int high) {
  if (data.ConsumeIntegral<uint8_t>() < 240)
    return static_cast<T>(data.ConsumeIntegralInRange(low, high));
  T wild = 0;
  data.ConsumeData(&wild, sizeof wild);
  return wild;
}

fusegen_image any_image(FuzzedDataProvider& data) {
  fusegen_image image = {};
  image.width = number<int32_t>(data, 0, 900);
  image.height = number<int32_t>(data, 0, 90);
  image.format = number<int32_t>(data, 0, FUSEGEN_FORMAT_COUNT);
  if (data.ConsumeBool()) {
    for (ptrdiff_t& stride : image.pixel_strides) stride = number<ptrdiff_t>(data, -6, 6);
    image.third_stride = data.ConsumeBool() ? number<ptrdiff_t>(data, -4000, 4000) : 0;
    image.channel_stride = data.ConsumeBool() ? number<ptrdiff_t>(data, -2, 2)
                                              : number<ptrdiff_t>(data, -90000, 90000);
  }
  if (data.ConsumeIntegral<uint8_t>() > 200) {
    for (int32_t* level : {&image.matrix, &image.full_range, &image.depth})
      *level = number<int32_t>(data, 0, 2);
  }
  for (ptrdiff_t& stride : image.strides) {
    stride = data.ConsumeBool() ? number<ptrdiff_t>(data, -4000, 4000) : 0;
  }
  image.has_box = data.ConsumeBool();
  for (double* corner : {&image.box.x0, &image.box.y0, &image.box.x1, &image.box.y1}) {
    *corner = number<double>(data, -3000, 9000) / 7;
  }
  return image;
}

struct Axis {
  ptrdiff_t length, stride;
};

// False if the image is too large to be worth the memory.
bool give_pixels(fusegen_image& image, std::vector<std::vector<uint8_t>>& planes) {
  const auto given_or = [](ptrdiff_t given, ptrdiff_t fallback) {
    return given ? given : fallback;
  };
  const auto give = [&](const uint8_t*& plane, std::initializer_list<Axis> axes) {
    ptrdiff_t low = 0, high = 0;
    for (const Axis& axis : axes) (axis.stride < 0 ? low : high) += (axis.length - 1) * axis.stride;
    if (high - low > 1 << 22) return false;
    plane = planes.emplace_back(high - low + (1 << image.depth), 200).data() - low;
    return true;
  };
  const int channels_of[] = {3, 3, 1, 1, 1, 4, 1, 1, 2, 2, 4}, channels = channels_of[image.format];
  const ptrdiff_t channel = given_or(image.channel_stride, 1 << image.depth);
  const ptrdiff_t pixel = given_or(image.pixel_strides[0], channels << image.depth);
  const ptrdiff_t row = given_or(image.strides[0], image.width * std::abs(pixel));
  if (!give(image.planes[0], {{image.height, row}, {image.width, pixel}, {channels, channel}}))
    return false;
  const int rows = image.height / 2, columns = image.width / 2;
  if (image.format == FUSEGEN_NV12 || image.format == FUSEGEN_NV21) {
    return give(image.planes[1], {{rows, given_or(image.strides[1], row)},
                                  {columns, given_or(image.pixel_strides[1], 2)},
                                  {2, channel}});
  }
  if (image.format == FUSEGEN_I420 || image.format == FUSEGEN_YV12) {
    const Axis down = {rows, given_or(image.strides[1], row / 2)},
               along = {columns, given_or(image.pixel_strides[1], 1)};
    return give(image.planes[1], {down, along}) &&
           give(image.third_plane, {{rows, given_or(image.third_stride, down.stride)},
                                    {columns, given_or(image.pixel_strides[2], along.stride)}});
  }
  return true;
}

void require(bool is_true) {
  if (!is_true) std::abort();
}

void ask_about_any_item(const Library& library, const fusegen_image& image,
                        FuzzedDataProvider& data) {
  const int32_t frames = number<int32_t>(data, 0, 12), index = number<int32_t>(data, -1, 14);
  fusegen_item item;
  fusegen_geometry geometry;
  library.geometry(&image, &geometry);
  if (!library.item(&image, frames, index, &item))
    require(frames > 0 && index >= 0 && item.width > 0 && item.height > 0);
  if (!library.measures) return;
  std::vector<int64_t> values(library.measure_count);
  require(library.measures(&image, frames, values.data()) ==
          library.item(&image, frames, 0, &item));
}

// The shape has the bytes, and the images have the items.
void check_result(const Library& library, const std::vector<fusegen_image>& images,
                  const fusegen_result& result) {
  size_t bytes = library.element, items = 0;
  for (int axis = 0; axis < result.rank; ++axis) bytes *= result.shape[axis];
  const int32_t frames = library.takes_clips ? static_cast<int32_t>(images.size()) : 1;
  for (size_t i = 0; i < images.size(); i += frames) {
    fusegen_item item;
    for (int32_t index = 0; !library.item(&images[i], frames, index, &item); ++index) ++items;
  }
  require(bytes == result.bytes && items == result.items);
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* bytes, size_t size) {
  FuzzedDataProvider data(bytes, size);
  const Library library = data.PickValueInArray(kLibraries);
  std::vector<fusegen_image> images(data.ConsumeIntegralInRange(1, 2));
  for (fusegen_image& image : images) image = any_image(data);
  if (library.takes_clips && data.ConsumeBool())
    images.assign(data.ConsumeIntegralInRange(1, 11), fusegen_image(images[0]));
  fusegen_options options = {};
  options.threads = data.ConsumeIntegralInRange(-1, 3);
  options.portable = data.ConsumeBool();
  options.plan = data.ConsumeBool() ? library.plan : nullptr;

  ask_about_any_item(library, images[0], data);
  fusegen_shape shape = {};
  fusegen_result result;
  fusegen_tensor tensor = {&shape, SIZE_MAX, 0, 0};
  const fusegen_status of_shape = library.shape(images.data(), images.size(), &shape);
  if (!of_shape) {
    const bool pads = !library.has_view || data.ConsumeBool();
    tensor.width = shape.width + pads * data.ConsumeIntegralInRange(0, 9);
    tensor.height = shape.height + pads * data.ConsumeIntegralInRange(0, 2);
  }
  const fusegen_status refusal = library.result(images.data(), images.size(), &tensor, &result);
  require(!of_shape || refusal == of_shape);
  if (refusal) {
    require(library.run(images.data(), images.size(), &tensor, &options) == refusal);
    return 0;
  }
  check_result(library, images, result);
  const size_t plane = static_cast<size_t>(tensor.height) * tensor.width;
  require(library.has_view ||
          result.bytes == library.element * images.size() * shape.channels * plane);

  std::vector<std::vector<uint8_t>> planes;
  for (fusegen_image& image : images) {
    if (!give_pixels(image, planes)) return 0;
  }
  tensor.bytes = result.bytes;
  if (tensor.bytes > 1 << 22) return 0;
  const bool is_short = data.ConsumeIntegral<uint8_t>() > 240;
  std::vector<uint8_t> output(tensor.bytes -= is_short);
  tensor.data = output.data();

  std::vector<uint8_t> workspace;
  if (data.ConsumeBool()) {
    library.workspace(images.data(), images.size(), &tensor, &options, &options.workspace_bytes);
    const size_t misalignment = data.ConsumeIntegralInRange(0, 63);
    workspace.resize(misalignment + options.workspace_bytes);
    options.workspace = workspace.data() + misalignment;
  }
  const fusegen_status status = library.run(images.data(), images.size(), &tensor, &options);
  require(status == (is_short ? FUSEGEN_SMALL_OUTPUT : FUSEGEN_OK));
  return 0;
}
