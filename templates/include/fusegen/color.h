// OpenCV's colour conversions.
#ifndef FUSEGEN_COLOR_H_
#define FUSEGEN_COLOR_H_

#include "arithmetic.h"

namespace fusegen {
namespace {

enum class Color { kBgr, kRgb, kGray };

template <class T, int Channels>
struct Pixel {
  T channel[Channels];
};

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
