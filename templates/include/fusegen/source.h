// The caller's image as planes with strides, whatever its format. A region is a view of them.
#ifndef FUSEGEN_SOURCE_H_
#define FUSEGEN_SOURCE_H_

#include <cmath>
#include <utility>

#include "color.h"
#include "formats.h"

namespace fusegen {
namespace FUSEGEN_PRIVATE {

enum : int { kMaxSide = 1 << 20 };

struct Plane {
  const uint8_t* first;
  ptrdiff_t row_stride, pixel_stride;

  FUSEGEN_SHARED const uint8_t* at(int y, int x) const {
    return first + y * row_stride + x * pixel_stride;
  }
  // A query has no pixels, and nothing may be added to a null pointer.
  Plane offset_by(ptrdiff_t bytes) const {
    return {first ? first + bytes : nullptr, row_stride, pixel_stride};
  }
  Plane from(int y, int x) const { return offset_by(y * row_stride + x * pixel_stride); }
};

struct Source {
  // Y, U and V. Other formats have only the first, which is their blue or gray channel.
  Plane planes[3];
  // From blue to green and from green to red, or from U to V where they share a plane; else 0.
  ptrdiff_t channel_stride;
  YuvMatrix matrix;
  // Bit fields, because a CUDA launch has 4 KiB for the stages of all its items.
  uint8_t odd_x : 1, odd_y : 1;  // whether a YUV region starts in the middle of a chroma sample
  uint8_t chroma_row_shift : 1;
  uint8_t depth : 2;  // a fusegen_depth
  bool is_yuv : 1, is_rgb : 1, is_red_first : 1;

  // A YUV image is read as its luma.
  FUSEGEN_SHARED Pixel<uint8_t, 3> bgr(int y, int x) const {
    const uint8_t* blue = planes[0].at(y, x);
    const ptrdiff_t step = is_rgb ? channel_stride : 0;
    return {{blue[0], blue[step], blue[2 * step]}};
  }

  FUSEGEN_SHARED Pixel<uint8_t, 3> bgr_from_yuv(int y, int x) const {
    const int row = (y + odd_y) >> chroma_row_shift, column = (x + odd_x) >> 1;
    return bgr_of(*planes[0].at(y, x), *planes[1].at(row, column), *planes[2].at(row, column),
                  matrix);
  }

  // From the first plane to blue (0), green (1), red (2) or alpha (3).
  FUSEGEN_SHARED ptrdiff_t channel_offset(int c) const {
    return (c == 3 && is_red_first ? -1 : c) * channel_stride;
  }
};

template <class T>
FUSEGEN_SHARED float float_at(const uint8_t* address) {
  return static_cast<float>(*reinterpret_cast<const T*>(address));
}

struct Region {
  int left, top, width, height;
};

inline Region whole(const fusegen_image& image) { return {0, 0, image.width, image.height}; }

// The box, with its edges rounded outwards and cut to the image. It may come out empty.
FUSEGEN_NOINLINE Region region_of(const fusegen_image& image) {
  if (!image.has_box) return whole(image);
  // NaN gives 0.
  const auto cut = [](double edge, int side) {
    return static_cast<int>(maximum(0., minimum<double>(edge, side)));
  };
  const fusegen_box& box = image.box;
  const int left = cut(std::floor(box.x0), image.width),
            top = cut(std::floor(box.y0), image.height);
  return {left, top, cut(std::ceil(box.x1), image.width) - left,
          cut(std::ceil(box.y1), image.height) - top};
}

// Fills in the defaults of fusegen_image. The format, the depth and the strides must be in range.
FUSEGEN_BEGIN_EXHAUSTIVE
FUSEGEN_NOINLINE Source source_of(const fusegen_image& image) {
  const FormatInfo& format = kFormats[image.format];
  const auto given_or = [](ptrdiff_t given, ptrdiff_t otherwise) {
    return given ? given : otherwise;
  };
  const auto plane_after = [](const Plane& before, int rows, const uint8_t* given) {
    return given ? given : before.from(rows, 0).first;
  };
  const ptrdiff_t channel = given_or(image.channel_stride, bytes_of(image.depth));
  const ptrdiff_t pixel = given_or(image.pixel_strides[0], format.channels * bytes_of(image.depth));
  const Plane first = {image.planes[0],
                       given_or(image.strides[0], image.width * maximum(pixel, -pixel)), pixel};

  Source source = {};
  Plane &u = source.planes[1], &v = source.planes[2];
  source.planes[0] = first;
  switch (format.family) {
    case Family::kGray:
      break;
    case Family::kRgb:
      source.planes[0] = first.offset_by(format.is_swapped ? 2 * channel : 0);
      source.channel_stride = format.is_swapped ? -channel : channel;
      source.is_red_first = format.is_swapped;
      break;
    case Family::kYuvSemiPlanar:
      u = {plane_after(first, image.height, image.planes[1]),
           given_or(image.strides[1], first.row_stride), given_or(image.pixel_strides[1], 2)};
      v = u.offset_by(channel);
      source.channel_stride = format.is_swapped ? -channel : channel;
      if (format.is_swapped) std::swap(u, v);
      break;
    case Family::kYuvPlanar:
      u = {plane_after(first, image.height, image.planes[1]),
           given_or(image.strides[1], first.row_stride / 2), given_or(image.pixel_strides[1], 1)};
      v = {plane_after(u, image.height / 2, image.third_plane),
           given_or(image.third_stride, u.row_stride),
           given_or(image.pixel_strides[2], u.pixel_stride)};
      if (format.is_swapped) std::swap(u, v);
      break;
    case Family::kYuvPacked:
      source.planes[0] = first.offset_by(format.is_swapped ? channel : 0);
      u = Plane{first.first, first.row_stride, 2 * pixel}.offset_by(format.is_swapped ? 0
                                                                                      : channel);
      v = u.offset_by(pixel);
      source.channel_stride = pixel;
      break;
  }
  source.matrix = yuv_matrix(image.matrix == FUSEGEN_BT709, image.full_range != 0);
  source.chroma_row_shift = subsampling_of(format.family).rows == 2;
  source.depth = static_cast<uint8_t>(image.depth);
  source.is_yuv = is_yuv(format.family);
  source.is_rgb = format.family == Family::kRgb;
  return source;
}
FUSEGEN_END_EXHAUSTIVE

inline Source source_of(const fusegen_image& image, Region region) {
  Source source = source_of(image);
  source.planes[0] = source.planes[0].from(region.top, region.left);
  if (!source.is_yuv) return source;
  for (int i = 1; i < 3; ++i) {
    source.planes[i] =
        source.planes[i].from(region.top >> source.chroma_row_shift, region.left >> 1);
  }
  source.odd_x = region.left & 1;
  source.odd_y = region.top & source.chroma_row_shift;
  return source;
}

// Whether no address overflows, and every value of an aligned image is aligned.
inline bool has_valid_strides(const fusegen_image& image) {
  const auto fits = [&](ptrdiff_t stride, ptrdiff_t count) {
    const ptrdiff_t limit = PTRDIFF_MAX / 8 / count;
    return stride >= -limit && stride <= limit && (stride & (bytes_of(image.depth) - 1)) == 0;
  };
  const FormatInfo& format = kFormats[image.format];
  // Only the strides of planes that the format has count.
  const bool has_chroma_plane = subsampling_of(format.family).rows == 2;
  if (!fits(image.strides[0], image.height) || !fits(image.third_stride, image.height) ||
      (has_chroma_plane && !fits(image.strides[1], image.height)) ||
      !fits(image.channel_stride, 4)) {
    return false;
  }
  bool is_packed = image.channel_stride == 0;
  for (const ptrdiff_t stride : image.pixel_strides) {
    // A default row stride is the width times this.
    if (!fits(stride, image.width) ||
        (!image.strides[0] && !fits(stride * image.width, image.height)))
      return false;
    is_packed &= stride == 0;
  }
  if (!is_packed) return true;
  // Packed rows that overlap are a mistake, such as a stride that counts pixels.
  const Source source = source_of(image);
  for (int i = 0; i < (source.is_yuv ? 3 : 1); ++i) {
    const Plane& plane = source.planes[i];
    const ptrdiff_t row = (i == 0 ? image.width : image.width / 2) * plane.pixel_stride;
    if (plane.row_stride < row && plane.row_stride > -row) return false;
  }
  return true;
}

// Looks at everything but the addresses and the box.
FUSEGEN_NOINLINE bool is_valid(const fusegen_image& image) {
  const auto within = [](int value, int low, int high) { return value >= low && value <= high; };
  if (!within(image.format, 0, FUSEGEN_FORMAT_COUNT - 1) || !within(image.width, 1, kMaxSide) ||
      !within(image.height, 1, kMaxSide)) {
    return false;
  }
  const Family family = kFormats[image.format].family;
  const Subsampling shared = subsampling_of(family);
  if (image.width % shared.columns || image.height % shared.rows) return false;
  const bool has_valid_levels =
      is_yuv(family)
          ? image.depth == FUSEGEN_UINT8 && within(image.matrix, 0, FUSEGEN_BT709)
          : within(image.depth, 0, FUSEGEN_FLOAT32) && !image.matrix && !image.full_range;
  return has_valid_levels && has_valid_strides(image);
}

}  // namespace FUSEGEN_PRIVATE
}  // namespace fusegen

#endif
