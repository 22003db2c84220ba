// The table of pixel formats. fusegen/ir/formats.py has the same one in Python.
#ifndef FUSEGEN_FORMATS_H_
#define FUSEGEN_FORMATS_H_

#include "arithmetic.h"
#include "types.h"

namespace fusegen {
namespace {

// Formats that differ only in the order of their channels. Code dispatches on this.
enum class Family { kGray, kRgb, kYuvSemiPlanar };

struct FormatInfo {
  const char* name;
  Family family;
  int pixel_bytes;  // in the first plane
  bool is_swapped;  // red comes before blue, or V before U
};

// In the order of fusegen_format.
constexpr FormatInfo kFormats[] = {
    {"BGR", Family::kRgb, 3, false},           {"RGB", Family::kRgb, 3, true},
    {"GRAY", Family::kGray, 1, false},         {"NV12", Family::kYuvSemiPlanar, 1, false},
    {"NV21", Family::kYuvSemiPlanar, 1, true}, {"BGRA", Family::kRgb, 4, false},
};
static_assert(sizeof kFormats / sizeof *kFormats == FUSEGEN_FORMAT_COUNT,
              "each fusegen_format needs a row in kFormats");

// How many columns and rows share one chroma sample.
struct Subsampling {
  int columns, rows;
};

FUSEGEN_BEGIN_EXHAUSTIVE
FUSEGEN_SHARED Subsampling subsampling_of(Family family) {
  switch (family) {
    case Family::kGray:
    case Family::kRgb:
      break;
    case Family::kYuvSemiPlanar:
      return {2, 2};
  }
  return {1, 1};
}

// The size of an image with no gaps.
inline size_t packed_bytes(int format, size_t width, size_t height) {
  const size_t first_plane = width * height * kFormats[format].pixel_bytes;
  switch (kFormats[format].family) {
    case Family::kGray:
    case Family::kRgb:
      break;
    case Family::kYuvSemiPlanar:
      return first_plane * 3 / 2;
  }
  return first_plane;
}
FUSEGEN_END_EXHAUSTIVE

FUSEGEN_SHARED bool is_yuv(Family family) { return subsampling_of(family).columns > 1; }

}  // namespace
}  // namespace fusegen

#endif
