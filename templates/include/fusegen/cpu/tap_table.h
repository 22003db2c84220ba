// The taps of a horizontal pass, and the arithmetic of each filter's sum.
#ifndef FUSEGEN_CPU_TAP_TABLE_H_
#define FUSEGEN_CPU_TAP_TABLE_H_

#include "../affine.h"
#include "../blend.h"
#include "rows.h"

namespace fusegen {
namespace {
namespace cpu {

// At most two weights, from 0 to 2048 and together at most 2049.
struct LinearSum {
  static constexpr int kMaxTaps = 2;
  using Weight = int32_t;
  using Result = int16_t;
  static int32_t term(int32_t pixel, Weight weight) { return pixel * weight; }
  static Result finish(int32_t sum) { return linear_intermediate(sum); }
};

// One tap, taken as it is.
struct NearestSum {
  static constexpr int kMaxTaps = 1;
  using Weight = int32_t;
  using Result = uint8_t;
  static int32_t term(int32_t pixel, Weight) { return pixel; }
  static Result finish(int32_t sum) { return static_cast<Result>(sum); }
};

// Two neighbouring bytes, taken as they are. Their weights are 1 and 256.
struct PairSum {
  static constexpr int kMaxTaps = 2;
  using Weight = int32_t;
  using Result = uint16_t;
  static int32_t term(int32_t pixel, Weight weight) { return pixel * weight; }
  static Result finish(int32_t sum) { return static_cast<Result>(sum); }
};

// Weights that are not negative and add up to at most kMaxWeight.
struct Int16Sum {
  static constexpr int kMaxTaps = INT32_MAX;
  static constexpr int kMaxWeight = 127;
  using Weight = int32_t;
  using Result = int16_t;
  static int32_t term(int32_t pixel, Weight weight) { return pixel * weight; }
  static Result finish(int32_t sum) { return static_cast<Result>(sum); }
};

// 16-bit weights.
struct Int32Sum {
  static constexpr int kMaxTaps = INT32_MAX;
  using Weight = int32_t;
  using Result = int32_t;
  static int32_t term(int32_t pixel, Weight weight) { return pixel * weight; }
  static Result finish(int32_t sum) { return sum; }
};

// Weights with 22 fraction bits.
struct PillowSum {
  static constexpr int kMaxTaps = INT32_MAX;
  using Weight = int32_t;
  using Result = uint8_t;
  static uint32_t term(uint32_t pixel, Weight weight) { return pixel * weight; }
  static Result finish(uint32_t sum) { return from_fixed(sum); }
};

// Such a weight is (high << 16) + low. Only `low` needs a product of 32 bits: `high` fits a byte,
// since the positive weights of a sum add up to less than 2, and only 16 bits of its sum count.
struct SplitWeight {
  int16_t low;
  int8_t high;

  explicit SplitWeight(int32_t weight)
      : low(static_cast<int16_t>(weight)), high(static_cast<int8_t>((weight - low) >> 16)) {}
};

// 16-bit weights, with as many fraction bits as fit.
struct TorchSum {
  static constexpr int kMaxTaps = INT32_MAX;
  using Weight = int32_t;
  using Result = uint8_t;
  int bits = kFixedBits;
  static uint32_t term(uint32_t pixel, Weight weight) { return pixel * weight; }
  Result finish(uint32_t sum) const { return from_fixed(sum << (kFixedBits - bits)); }
};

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

// The vertical passes whose sums are exact in 16 bits, and so can follow a horizontal one directly.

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

// Adds in order, from the first tap to the last.
struct FloatSum {
  static constexpr int kMaxTaps = INT32_MAX;
  using Weight = float;
  using Result = float;
  static float term(float pixel, Weight weight) { return product(pixel, weight); }
  static Result finish(float sum) { return sum; }
};

// For each output column, `count` weights for the source columns from `first` on, which all lie
// inside the source span. Loops over it need no tests for edges.
template <class Weight>
class TapTable {
 public:
  const int width;
  const int limit;  // no column has more taps
  int count = 1;
  int* const first;  // counted from the start of the span

  TapTable(int columns, int tap_limit, Arena& arena)
      : width(columns),
        limit(tap_limit),
        first(arena.take<int>(columns)),
        counts_(arena.take<int>(columns)),
        weights_(arena.take<Weight>(static_cast<size_t>(columns) * tap_limit)) {}

  Weight* weights(int x) const { return weights_ + static_cast<size_t>(x) * limit; }

  // `taps_of(x, weights)` writes a column's weights and returns the TapRange that they are for.
  // Taps beyond the span are added to its edge, which is exact for integers and for zeros.
  template <class TapsOf>
  void fill(Span source, TapsOf&& taps_of) {
    for (int x = 0; x < width; ++x) {
      const TapRange range = taps_of(x, weights(x));
      first[x] = range.first - source.begin;
      counts_[x] = range.count;
    }
    tidy(source);
  }

 private:
  FUSEGEN_NOINLINE void tidy(Span source) {
    const int columns = width, room = limit;
    int most = 1;
    for (int x = 0; x < columns; ++x) {
      Weight* const weight = weights(x);
      TapRange range = {first[x], counts_[x]};
      if (range.first < 0 || range.first + range.count > source.size) fold(range, weight, source);
      if (weight[0] == 0 || weight[range.count - 1] == 0) trim(range, weight);
      for (int k = range.count; k < room; ++k) weight[k] = 0;
      first[x] = range.first;
      most = maximum(most, range.count);
    }
    count = most;
    for (int x = 0; x < columns; ++x) {
      const int excess = first[x] + most - source.size;
      if (excess <= 0) continue;
      Weight* weight = weights(x);
      for (int k = most - 1; k >= 0; --k) weight[k] = k >= excess ? weight[k - excess] : 0;
      first[x] -= excess;
    }
  }

  static void fold(TapRange& range, Weight* weight, Span source) {
    const int start = clamped(range.first, 0, source.size - 1);
    int last = 0;
    for (int k = 1; k < range.count; ++k) {
      const int slot = clamped(range.first + k, 0, source.size - 1) - start;
      weight[slot] = slot == last ? weight[slot] + weight[k] : weight[k];
      last = slot;
    }
    range = {start, last + 1};
  }

  static void trim(TapRange& range, Weight* weight) {
    while (range.count > 1 && weight[range.count - 1] == 0) --range.count;
    while (range.count > 1 && weight[0] == 0) {
      range = {range.first + 1, range.count - 1};
      for (int k = 0; k < range.count; ++k) weight[k] = weight[k + 1];
    }
  }

  int* const counts_;
  Weight* const weights_;
};

}  // namespace cpu
}  // namespace
}  // namespace fusegen

#endif
