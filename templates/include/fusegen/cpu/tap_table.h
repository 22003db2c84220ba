// The taps of a horizontal pass.
#ifndef FUSEGEN_CPU_TAP_TABLE_H_
#define FUSEGEN_CPU_TAP_TABLE_H_

#include "../blend.h"
#include "rows.h"

namespace fusegen {
namespace FUSEGEN_PRIVATE {
namespace cpu {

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
}  // namespace FUSEGEN_PRIVATE
}  // namespace fusegen

#endif
