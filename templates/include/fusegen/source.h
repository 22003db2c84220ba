// The caller's image, with the defaults of fusegen_image filled in.
#ifndef FUSEGEN_SOURCE_H_
#define FUSEGEN_SOURCE_H_

#include "color.h"
#include "formats.h"

namespace fusegen {
namespace {

struct Source {
  const uint8_t* planes[2];
  ptrdiff_t strides[2];
  Family family;
  int pixel_bytes;
  int blue, green;  // offsets in a pixel of the first plane
  int u;            // in a chroma pair

  FUSEGEN_SHARED const uint8_t* row(int y) const { return planes[0] + y * strides[0]; }
  FUSEGEN_SHARED const uint8_t* chroma_row(int y) const {
    return planes[1] + (y >> 1) * strides[1];
  }

  // A YUV image is read as its luma.
  FUSEGEN_SHARED Pixel<uint8_t, 3> packed_bgr(int y, int x) const {
    const uint8_t* pixel = row(y) + x * pixel_bytes;
    return {{pixel[blue], pixel[green], pixel[2 * green - blue]}};
  }

  FUSEGEN_SHARED Pixel<uint8_t, 3> yuv_bgr(int y, int x) const {
    const uint8_t* chroma = chroma_row(y) + (x & ~1);
    return bgr_of(row(y)[x], chroma[u], chroma[1 - u]);
  }
};

// The format must be valid.
FUSEGEN_BEGIN_EXHAUSTIVE
inline Source source_of(const fusegen_image& image) {
  const FormatInfo& format = kFormats[image.format];
  const ptrdiff_t packed = ptrdiff_t{image.width} * format.pixel_bytes;
  const ptrdiff_t stride = image.strides[0] ? image.strides[0] : packed;
  Source source = {
      {image.planes[0], nullptr}, {stride, 0}, format.family, format.pixel_bytes, 0, 0, 0};
  switch (format.family) {
    case Family::kGray:
      break;
    case Family::kRgb:
      source.blue = format.is_swapped ? 2 : 0;
      source.green = 1;
      break;
    case Family::kYuvSemiPlanar: {
      const bool follows = image.planes[0] && !image.planes[1];
      source.planes[1] = follows ? image.planes[0] + image.height * stride : image.planes[1];
      source.strides[1] = image.strides[1] ? image.strides[1] : stride;
      source.u = format.is_swapped;
      break;
    }
  }
  return source;
}
FUSEGEN_END_EXHAUSTIVE

}  // namespace
}  // namespace fusegen

#endif
