// Frames in host memory. An upload takes far longer than a kernel, so only the pixels that the
// result depends on are copied, to their places in a packed frame on the device. The kernel may
// read the others, but gives them no weight.
#ifndef FUSEGEN_CUDA_UPLOAD_H_
#define FUSEGEN_CUDA_UPLOAD_H_

#include <climits>

#include "../c_api.h"
#include "blocks/flatten.h"

namespace fusegen {
namespace {
namespace cuda {

// Of the rectangle's rows, the first `run` in every `period`.
struct Footprint {
  Rect rect;
  int period, run;
};

// The part of `flat.region` that the content is resampled from, with a margin for rounding.
inline Rect sampled_rect(const FlatGeometry& flat) {
  const Rect shown = flat.shown();
  const Axis &x = flat.resampling.x, &y = flat.resampling.y;
  const bool is_warp = flat.scheme == Scheme::kWarp;
  const Affine map = is_warp ? flat.to_source : Affine{x.scale, 0, 0, 0, y.scale, 0};
  const auto span = [&](double by_x, double by_y, double shift, double scale) {
    const double xs[] = {by_x * shown.left, by_x * shown.right},
                 ys[] = {by_y * shown.top, by_y * shown.bottom};
    const double margin =
        2 + (flat.scheme == Scheme::kPillow ? flat.radius * maximum(scale, 1.) : 0);
    return std::make_pair(floor_int(minimum(xs[0], xs[1]) + minimum(ys[0], ys[1]) + shift - margin),
                          ceil_int(maximum(xs[0], xs[1]) + maximum(ys[0], ys[1]) + shift + margin));
  };
  const auto columns = span(map.a, map.b, map.c, x.scale),
             rows = span(map.d, map.e, map.f, y.scale);
  return Rect{columns.first, rows.first, columns.second, rows.second}.within(
      {0, 0, flat.region.width, flat.region.height});
}

// Between them, an image's items read all of it.
template <class Pipeline>
Footprint footprint_of(const Pipeline& pipeline, const fusegen_image& image) {
  const auto stage = pipeline.describe(image, {0, 1});
  const FlatGeometry flat = flattened(stage, nullptr);
  const auto& load = first_stage(stage);
  if (Pipeline::kLayout == Layout::kStrided || flat.scheme == Scheme::kSampler)
    return {rect_of(load.size).moved(load.left, load.top), 1, 1};
  if (flat.content.is_empty()) return {{}, 1, 1};
  Footprint footprint = {sampled_rect(flat), 1, 1};
  // At a whole ratio, bilinear weighs only the middle row of each block, or the middle two.
  const Axis& y = flat.resampling.y;
  if (flat.scheme == Scheme::kBilinear && !flat.resampling.is_area_upscale && is_whole(y) &&
      y.scale >= 3) {
    const int ratio = static_cast<int>(y.scale);
    footprint = {footprint.rect, ratio, 2 - ratio % 2};
    footprint.rect.top = (flat.content.top + flat.top) * ratio + (ratio - 1) / 2;
    footprint.rect.bottom = (flat.content.bottom + flat.top) * ratio;
  }
  footprint.rect = footprint.rect.moved(flat.region.left, flat.region.top);
  return footprint;
}

// The upload of one frame, for any number of boxes in it.
class Upload {
 public:
  // The images are valid, and differ only in their boxes.
  template <class Pipeline>
  Upload(const Pipeline& pipeline, Images images)
      : host_(*images.first), footprint_(footprint_of(pipeline, host_)) {
    for (const fusegen_image& image : Images{images.first + 1, images.count - 1}) {
      const Rect a = footprint_.rect, b = footprint_of(pipeline, image).rect;
      const Rect both = {minimum(a.left, b.left), minimum(a.top, b.top), maximum(a.right, b.right),
                         maximum(a.bottom, b.bottom)};
      footprint_ = {a.is_empty() ? b : b.is_empty() ? a : both, 1, 1};
    }
  }

  // The frame as it lies at `memory` on the device.
  fusegen_image on_device(const void* memory) const {
    fusegen_image image = host_;
    image.planes[0] = static_cast<const uint8_t*>(memory);
    image.planes[1] = image.third_plane = nullptr;
    image.strides[0] = image.strides[1] = image.third_stride = image.channel_stride = 0;
    for (ptrdiff_t& stride : image.pixel_strides) stride = 0;
    return image;
  }

  size_t frame_bytes() const {
    const size_t first = source_of(on_device(nullptr)).planes[0].row_stride * host_.height;
    return planes() > 1 ? first / 2 * 3 : first;
  }

  // How many bytes it moves. SIZE_MAX if CUDA cannot copy the frame, since its pixels are not
  // packed or its rows go upwards.
  size_t bytes() const {
    // A Source of packed YUV does not keep the distance from luma to chroma.
    const bool is_packed_yuv = kFormats[host_.format].family == Family::kYuvPacked;
    if (is_packed_yuv && host_.channel_stride != 0 && host_.channel_stride != 1) return SIZE_MAX;
    const Source from = source_of(host_), to = source_of(on_device(nullptr));
    for (int i = 0; i < planes(); ++i) {
      const Plane &given = from.planes[i], &packed = to.planes[i];
      if (given.pixel_stride != packed.pixel_stride || from.channel_stride != to.channel_stride ||
          given.row_stride < packed.row_stride || given.row_stride > INT_MAX / footprint_.period) {
        return SIZE_MAX;
      }
    }
    size_t total = 0;
    each_copy([&](int i, int, int, int columns, int rows, int) {
      total += to.planes[i].pixel_stride * columns * rows;
    });
    return total;
  }

  // `memory` has frame_bytes(). A frame in pageable memory has been read on return. CUDA does not
  // promise that of an asynchronous copy, so this waits for the stream.
  cudaError_t enqueue(void* memory, cudaStream_t stream) const {
    cudaError_t error = cudaSuccess;
    bool is_pageable = false;
    each_copy([&](int i, int left, int top, int columns, int rows, int period) {
      const Plane from = plane_of(host_, i), to = plane_of(on_device(memory), i);
      cudaPointerAttributes attributes;
      if (error == cudaSuccess) error = cudaPointerGetAttributes(&attributes, from.at(top, left));
      if (error != cudaSuccess) return;
      is_pageable |= attributes.type == cudaMemoryTypeUnregistered;
      error = cudaMemcpy2DAsync(const_cast<uint8_t*>(to.at(top, left)), to.row_stride * period,
                                from.at(top, left), from.row_stride * period,
                                to.pixel_stride * columns, rows, cudaMemcpyHostToDevice, stream);
    });
    return error == cudaSuccess && is_pageable ? cudaStreamSynchronize(stream) : error;
  }

 private:
  // In memory, where U and V may share one.
  int planes() const {
    const Family family = kFormats[host_.format].family;
    return family == Family::kYuvPlanar ? 3 : family == Family::kYuvSemiPlanar ? 2 : 1;
  }

  // From its lowest byte, whichever channel that is.
  Plane plane_of(const fusegen_image& image, int i) const {
    const Source source = source_of(image);
    Plane plane = source.planes[i];
    if (i == 0) plane.first = image.planes[0];
    if (i == 1 && planes() == 2) plane.first = minimum(plane.first, source.planes[2].first);
    return plane;
  }

  // Calls copy(plane, left, top, columns, rows, period).
  template <class Copy>
  void each_copy(const Copy& copy) const {
    const Rect& rect = footprint_.rect;
    if (rect.is_empty()) return;
    const int shared = subsampling_of(kFormats[host_.format].family).columns;
    const int left = rect.left / shared, columns = divide_up(rect.right, shared) - left;
    for (int top = rect.top; top < rect.top + footprint_.run; ++top) {
      copy(0, left * shared, top, columns * shared, divide_up(rect.bottom - top, footprint_.period),
           footprint_.period);
    }
    for (int i = 1; i < planes(); ++i)
      copy(i, left, rect.top / 2, columns, divide_up(rect.bottom, 2) - rect.top / 2, 1);
  }

  fusegen_image host_;
  Footprint footprint_;
};

}  // namespace cuda
}  // namespace
}  // namespace fusegen

#endif
