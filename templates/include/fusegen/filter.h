// Resampling filters, and the algorithm (`Method`) that each uses at given sizes.
#ifndef FUSEGEN_FILTER_H_
#define FUSEGEN_FILTER_H_

#include "blend.h"
#include "opencv_taps.h"

namespace fusegen {
namespace FUSEGEN_PRIVATE {

enum class Filter {
  kNearest,
  kBilinear,
  kBicubic,
  kArea,
  kLanczos,
  kAreaOrBilinear,
  kPillowNearest,
  kPillowBox,
  kPillowBilinear,
  kPillowHamming,
  kPillowBicubic,
  kPillowLanczos,
  kTorchNearest,
  kTorchBilinear,
  kTorchBicubic,
  kTorchLanczos,
  kTorchFloatBilinear,
  kTorchFloatBicubic,
  kTorchAliasedBilinear,
  kTorchAliasedBicubic,
  kTorchFloatAliasedBilinear,
  kTorchFloatAliasedBicubic,
  kTorchSerialAliasedBilinear
};

// kPillow is any 8-bit sum in Pillow's fixed point, which torch's 8-bit filters share.
enum class Method {
  kCopy,
  kNearest,
  kLinear,
  kCubic,
  kLanczos,
  kBlock,
  kArea,
  kPillow,
  kTorchFloat,
  kAliasedFloat,
  kCount
};

struct FilterInfo {
  bool stretches;  // as it shrinks, which antialiases
  double radius;   // in source pixels, before it is stretched
};

FUSEGEN_BEGIN_EXHAUSTIVE

FUSEGEN_SHARED constexpr FilterInfo info_of(Filter filter) {
  switch (filter) {
    case Filter::kNearest:
    case Filter::kBilinear:
    case Filter::kArea:
    case Filter::kAreaOrBilinear:
    case Filter::kTorchAliasedBilinear:
    case Filter::kTorchFloatAliasedBilinear:
    case Filter::kTorchSerialAliasedBilinear:
      return {false, 1};
    case Filter::kBicubic:
    case Filter::kTorchAliasedBicubic:
    case Filter::kTorchFloatAliasedBicubic:
      return {false, 2};
    case Filter::kLanczos:
      return {false, 4};
    case Filter::kPillowBox:
      return {true, 0.5};
    case Filter::kPillowNearest:
    case Filter::kPillowBilinear:
    case Filter::kPillowHamming:
    case Filter::kTorchNearest:
    case Filter::kTorchBilinear:
    case Filter::kTorchFloatBilinear:
      return {true, 1};
    case Filter::kPillowBicubic:
    case Filter::kTorchBicubic:
    case Filter::kTorchFloatBicubic:
      return {true, 2};
    case Filter::kPillowLanczos:
    case Filter::kTorchLanczos:
      return {true, 3};
  }
  return {};
}

FUSEGEN_SHARED constexpr bool stretches(Filter filter) { return info_of(filter).stretches; }
FUSEGEN_SHARED constexpr bool is_aliased_8_bit(Filter filter) {
  return filter == Filter::kTorchAliasedBilinear || filter == Filter::kTorchAliasedBicubic;
}
FUSEGEN_SHARED constexpr bool is_aliased_float(Filter filter) {
  return filter >= Filter::kTorchFloatAliasedBilinear &&
         filter <= Filter::kTorchSerialAliasedBilinear;
}
FUSEGEN_SHARED constexpr bool is_torch_8_bit(Filter filter) {
  return is_aliased_8_bit(filter) ||
         (filter >= Filter::kTorchBilinear && filter <= Filter::kTorchLanczos);
}
FUSEGEN_SHARED constexpr bool is_torch_float(Filter filter) {
  return filter == Filter::kTorchFloatBilinear || filter == Filter::kTorchFloatBicubic;
}
// Whether its method is kPillow.
FUSEGEN_SHARED constexpr bool is_pillow(Filter filter) {
  return is_aliased_8_bit(filter) || (stretches(filter) && !is_torch_float(filter));
}
// Whether its taps take so long to compute that a GPU keeps them in tables.
FUSEGEN_SHARED constexpr bool has_tables(Filter filter) {
  return is_pillow(filter) || is_torch_float(filter);
}
FUSEGEN_SHARED constexpr double filter_radius(Filter filter) { return info_of(filter).radius; }

FUSEGEN_SHARED constexpr int tap_count(Filter filter) { return filter == Filter::kLanczos ? 8 : 4; }

// Whether a filter ever uses a method. A kernel compiles only those.
FUSEGEN_SHARED constexpr bool may_use(Filter filter, Method method, bool is_float) {
  const bool is_area = filter == Filter::kArea || filter == Filter::kAreaOrBilinear;
  switch (method) {
    case Method::kNearest:
      return filter == Filter::kNearest;
    case Method::kLinear:
      return filter == Filter::kBilinear || is_area;
    case Method::kCubic:
      return filter == Filter::kBicubic;
    case Method::kLanczos:
      return filter == Filter::kLanczos;
    case Method::kBlock:
      return is_area || (filter == Filter::kBilinear && is_float);
    case Method::kArea:
      return is_area;
    case Method::kPillow:
      return is_pillow(filter);
    case Method::kTorchFloat:
      return is_torch_float(filter);
    case Method::kAliasedFloat:
      return is_aliased_float(filter);
    case Method::kCopy:
    case Method::kCount:
      break;
  }
  return true;
}

// The parameters of one resize.
struct Resampling {
  Axis x, y;
  Method method;
  bool is_area_upscale;    // the area filter, enlarging
  uint8_t x_bits, y_bits;  // the fraction bits of kPillow's weights

  FUSEGEN_SHARED Taps<float, 2> linear(const Axis& axis, int i, bool is_column) const {
    const Position at = is_area_upscale ? overlap_position(axis, i) : centre_position(axis, i);
    return linear_taps(axis, at, is_column);
  }

  FUSEGEN_SHARED Block block() const {
    const int width = x.from / x.to, height = y.from / y.to;
    return {width, height, quotient(1.f, static_cast<float>(width * height))};
  }
};

inline Axis axis_for(Filter filter, int from, int to) {
  const double growth = static_cast<double>(to) / from;
  return {from, to, has_tables(filter) ? static_cast<double>(from) / to : 1 / opaque(growth)};
}

// OpenCV tests its rounded scale, so a ratio such as 49 does not count as whole.
inline bool is_whole(const Axis& axis) { return axis.scale == static_cast<int>(axis.scale); }

inline Method method_for(Filter filter, const Axis& x, const Axis& y, bool is_float) {
  if (x.from == x.to && y.from == y.to) return Method::kCopy;
  switch (filter) {
    case Filter::kNearest:
      return Method::kNearest;
    case Filter::kBilinear:
      // OpenCV switches to its area code at exactly half size. The results differ only for floats.
      return is_float && x.scale == 2 && y.scale == 2 ? Method::kBlock : Method::kLinear;
    case Filter::kBicubic:
      return Method::kCubic;
    case Filter::kLanczos:
      return Method::kLanczos;
    case Filter::kArea:
    case Filter::kAreaOrBilinear:
      if (x.scale < 1 || y.scale < 1) return Method::kLinear;
      return is_whole(x) && is_whole(y) ? Method::kBlock : Method::kArea;
    case Filter::kTorchFloatBilinear:
    case Filter::kTorchFloatBicubic:
      return Method::kTorchFloat;
    case Filter::kTorchFloatAliasedBilinear:
    case Filter::kTorchFloatAliasedBicubic:
    case Filter::kTorchSerialAliasedBilinear:
      return Method::kAliasedFloat;
    case Filter::kTorchAliasedBilinear:
    case Filter::kTorchAliasedBicubic:
    case Filter::kTorchNearest:
    case Filter::kTorchBilinear:
    case Filter::kTorchBicubic:
    case Filter::kTorchLanczos:
    case Filter::kPillowNearest:
    case Filter::kPillowBox:
    case Filter::kPillowBilinear:
    case Filter::kPillowHamming:
    case Filter::kPillowBicubic:
    case Filter::kPillowLanczos:
      break;
  }
  return Method::kPillow;
}

FUSEGEN_END_EXHAUSTIVE

}  // namespace FUSEGEN_PRIVATE
}  // namespace fusegen

#endif
