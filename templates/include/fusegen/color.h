// OpenCV's colour conversions.
#ifndef FUSEGEN_COLOR_H_
#define FUSEGEN_COLOR_H_

#include "arithmetic.h"

namespace fusegen {
namespace FUSEGEN_PRIVATE {

enum class Color { kBgr, kRgb, kGray, kBgra };

template <class T, int Channels>
struct Pixel {
  T channel[Channels];
};

enum : int { kGrayBlue = 3735, kGrayGreen = 19235, kGrayRed = 9798, kGrayBits = 15 };

FUSEGEN_SHARED uint8_t gray_of(int blue, int green, int red) {
  const int sum = kGrayBlue * blue + kGrayGreen * green + kGrayRed * red;
  return static_cast<uint8_t>((sum + (1 << (kGrayBits - 1))) >> kGrayBits);
}

enum : int { kYuvBits = 20 };

// Each channel is (luma max(Y - floor, 0) + bias + its chroma terms) >> kYuvBits, saturated.
struct YuvMatrix {
  int floor, luma, bias, blue_u, green_u, green_v, red_v;
};

// BT.601 in limited range is OpenCV's, which clamps Y at 16. The others are the standards'
// coefficients, rounded to kYuvBits.
inline YuvMatrix yuv_matrix(bool is_bt709, bool full_range) {
  const int one = 1 << kYuvBits, half = one / 2;
  static const YuvMatrix matrices[2][2] = {
      {{16, 1220542, half, 2116026, -409993, -852492, 1673527},
       {0, one, half, 1858077, -360853, -748826, 1470104}},
      {{0, 1220945, half - 16 * 1220945, 2215014, -223607, -558796, 1879825},
       {0, one, half, 1945738, -196424, -490864, 1651297}}};
  return matrices[is_bt709][full_range];
}

FUSEGEN_SHARED Pixel<uint8_t, 3> bgr_of(int y, int u, int v, const YuvMatrix& m) {
  const int luma = m.luma * maximum(y - m.floor, 0) + m.bias;
  u -= 128;
  v -= 128;
  return {{saturated((luma + m.blue_u * u) >> kYuvBits),
           saturated((luma + m.green_u * u + m.green_v * v) >> kYuvBits),
           saturated((luma + m.red_v * v) >> kYuvBits)}};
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

}  // namespace FUSEGEN_PRIVATE
}  // namespace fusegen

#endif
