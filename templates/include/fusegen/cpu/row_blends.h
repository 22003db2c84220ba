// How a vertical pass combines its rows. simd/vertical.h has the same on vectors.
#ifndef FUSEGEN_CPU_ROW_BLENDS_H_
#define FUSEGEN_CPU_ROW_BLENDS_H_

#include "../affine.h"
#include "rows.h"
#include "sums.h"

namespace fusegen {
namespace FUSEGEN_PRIVATE {
namespace cpu {

// The weights of two rows in a vertical pass. `high` is there twice, to fill 32 bits.
struct WeightPair {
  int16_t low[2];
  int8_t high[4];

  void set(int k, SplitWeight weight) {
    low[k] = weight.low;
    high[k] = high[k + 2] = weight.high;
  }
};

// The taps of one output row, two by two.
struct RowPairs {
  const uint8_t* const* rows;  // their first planes
  ptrdiff_t distance;          // from one plane to the next
  const WeightPair* weights;
  int count;
};

// This one and the next two, like a small Block, need only 16 bits, so they can follow a horizontal
// pass directly.
struct LinearBlend {
  int16_t upper, lower;
  uint8_t operator()(int16_t above, int16_t below) const {
    return linear_blend_rows(above, below, upper, lower);
  }
};

// (32 above + fraction (below - above) + 512) >> 10. Dividing the second term by 32 first, rounding
// down, changes nothing and keeps it in 16 bits.
struct WarpBlend {
  int16_t weight;

  static WarpBlend at(int fraction) { return {static_cast<int16_t>(fraction << (15 - kWarpBits))}; }
  uint8_t operator()(int16_t above, int16_t below) const {
    const auto delta = static_cast<int16_t>(2 * (below - above));
    const auto sum =
        static_cast<int16_t>(above + static_cast<int16_t>((delta * weight) >> 16) + 16);
    return static_cast<uint8_t>(sum >> kWarpBits);
  }
};

// One row, taken as it is.
struct NoBlend {};

// The source rows of one output row, and how they are combined.
template <class Blend>
struct BlendedRow {
  Span rows;
  Blend how;
};

// A band of output rows, straight from the interleaved pixels of the caller's image.
template <class Blend>
struct DirectBand {
  const BlendedRow<Blend>* rows;
  int count;
  const uint8_t* pixels;  // of the first one's first source row
  ptrdiff_t stride;
  int lookahead;  // of the last row, in source rows
  // These are in the order of the channels in memory.
  Row<float> to;
  ptrdiff_t pitch;
  LevelScale scales[3];

  const uint8_t* pixels_of(int y) const {
    return pixels + (rows[y].rows.begin - rows[0].rows.begin) * stride;
  }
  // From the source rows of row y to those that the next one needs.
  ptrdiff_t lookahead_of(int y) const {
    const Span own = rows[y].rows;
    return stride *
           (y + 1 < count ? maximum(rows[y + 1].rows.begin - own.begin, own.size) : lookahead);
  }
};

}  // namespace cpu
}  // namespace FUSEGEN_PRIVATE
}  // namespace fusegen

#endif
