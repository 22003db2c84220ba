// Pixel formats, and OpenCV's conversions between them.
#ifndef FUSEGEN_COLOR_H_
#define FUSEGEN_COLOR_H_

#include "arithmetic.h"
#include "types.h"

namespace fusegen {
namespace {

enum class Color { kBgr, kRgb, kGray };

template <class T, int Channels>
struct Pixel {
  T channel[Channels];
};

FUSEGEN_SHARED bool is_yuv(int format) { return format == FUSEGEN_NV12 || format == FUSEGEN_NV21; }

// Bytes from one pixel to the next in the first plane.
FUSEGEN_SHARED int pixel_bytes(int format) {
  return format == FUSEGEN_BGRA ? 4 : format == FUSEGEN_BGR || format == FUSEGEN_RGB ? 3 : 1;
}

// Where blue (0), green (1) or red (2) lies in such a pixel.
FUSEGEN_SHARED int channel_offset(int format, int channel) {
  return pixel_bytes(format) == 1 ? 0 : format == FUSEGEN_RGB ? 2 - channel : channel;
}

enum : int { kGrayBlue = 3735, kGrayGreen = 19235, kGrayRed = 9798, kGrayBits = 15 };

FUSEGEN_SHARED uint8_t gray_of(int blue, int green, int red) {
  const int sum = kGrayBlue * blue + kGrayGreen * green + kGrayRed * red;
  return static_cast<uint8_t>((sum + (1 << (kGrayBits - 1))) >> kGrayBits);
}

// BT.601, limited range.
enum : int {
  kYuvLuma = 1220542,
  kYuvBlueU = 2116026,
  kYuvGreenU = -409993,
  kYuvGreenV = -852492,
  kYuvRedV = 1673527,
  kYuvBits = 20
};

FUSEGEN_SHARED Pixel<uint8_t, 3> bgr_of(int y, int u, int v) {
  const int luma = kYuvLuma * maximum(y - 16, 0) + (1 << (kYuvBits - 1));
  u -= 128;
  v -= 128;
  return {{saturated((luma + kYuvBlueU * u) >> kYuvBits),
           saturated((luma + kYuvGreenU * u + kYuvGreenV * v) >> kYuvBits),
           saturated((luma + kYuvRedV * v) >> kYuvBits)}};
}

// An image whose planes and strides are all filled in.
struct Source {
  const uint8_t* planes[2];
  ptrdiff_t strides[2];
  int format;

  FUSEGEN_SHARED const uint8_t* row(int y) const { return planes[0] + y * strides[0]; }
  FUSEGEN_SHARED const uint8_t* chroma_row(int y) const {
    return planes[1] + (y >> 1) * strides[1];
  }
  // U comes first in NV12.
  FUSEGEN_SHARED int u_offset() const { return format == FUSEGEN_NV21; }

  // A YUV image is read as its luma.
  FUSEGEN_SHARED Pixel<uint8_t, 3> packed_bgr(int y, int x) const {
    const uint8_t* pixel = row(y) + x * pixel_bytes(format);
    return {{pixel[channel_offset(format, 0)], pixel[channel_offset(format, 1)],
             pixel[channel_offset(format, 2)]}};
  }

  FUSEGEN_SHARED Pixel<uint8_t, 3> yuv_bgr(int y, int x) const {
    const uint8_t* chroma = chroma_row(y) + (x & ~1);
    return bgr_of(row(y)[x], chroma[u_offset()], chroma[1 - u_offset()]);
  }
};

// Turns a BGR pixel into a loaded one.
template <Color C>
struct Loaded {
  using Type = Pixel<uint8_t, 3>;
  FUSEGEN_SHARED static Type from(const Pixel<uint8_t, 3>& bgr) {
    return C == Color::kBgr ? bgr : Type{{bgr.channel[2], bgr.channel[1], bgr.channel[0]}};
  }
};

template <>
struct Loaded<Color::kGray> {
  using Type = Pixel<uint8_t, 1>;
  FUSEGEN_SHARED static Type from(const Pixel<uint8_t, 3>& bgr) {
    return {{gray_of(bgr.channel[0], bgr.channel[1], bgr.channel[2])}};
  }
};

}  // namespace
}  // namespace fusegen

#endif
