// The table of pixel formats. fusegen/ir/formats.py has the same one in Python.
#ifndef FUSEGEN_FORMATS_H_
#define FUSEGEN_FORMATS_H_

#include "arithmetic.h"
#include "types.h"

namespace fusegen {
namespace FUSEGEN_PRIVATE {

// Formats that differ only in the order of their channels. Code dispatches on this.
enum class Family {
  kGray,
  kRgb,
  kYuvSemiPlanar,  // a plane of luma, then one of chroma pairs; 4:2:0
  kYuvPlanar,      // three planes; 4:2:0
  kYuvPacked       // luma and chroma alternate in one plane; 4:2:2
};

struct FormatInfo {
  const char* name;
  Family family;
  int channels;     // of a pixel in the first plane
  bool is_swapped;  // red comes before blue, V before U, or in 4:2:2 chroma before luma
};

// In the order of fusegen_format.
constexpr FormatInfo kFormats[] = {
    {"BGR", Family::kRgb, 3, false},           {"RGB", Family::kRgb, 3, true},
    {"GRAY", Family::kGray, 1, false},         {"NV12", Family::kYuvSemiPlanar, 1, false},
    {"NV21", Family::kYuvSemiPlanar, 1, true}, {"BGRA", Family::kRgb, 4, false},
    {"I420", Family::kYuvPlanar, 1, false},    {"YV12", Family::kYuvPlanar, 1, true},
    {"YUYV", Family::kYuvPacked, 2, false},    {"UYVY", Family::kYuvPacked, 2, true},
    {"RGBA", Family::kRgb, 4, true},
};
static_assert(sizeof kFormats / sizeof *kFormats == FUSEGEN_FORMAT_COUNT,
              "each fusegen_format needs a row in kFormats");

// How many columns and rows share one chroma sample.
struct Subsampling {
  int columns, rows;
};

FUSEGEN_BEGIN_EXHAUSTIVE
inline Subsampling subsampling_of(Family family) {
  switch (family) {
    case Family::kGray:
    case Family::kRgb:
      break;
    case Family::kYuvSemiPlanar:
    case Family::kYuvPlanar:
      return {2, 2};
    case Family::kYuvPacked:
      return {2, 1};
  }
  return {1, 1};
}
FUSEGEN_END_EXHAUSTIVE

inline bool is_yuv(Family family) { return subsampling_of(family).columns > 1; }

// Of a fusegen_depth.
inline int bytes_of(int depth) { return 1 << depth; }

}  // namespace FUSEGEN_PRIVATE
}  // namespace fusegen

#endif
