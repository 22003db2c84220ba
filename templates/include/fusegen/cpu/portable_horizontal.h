// Horizontal passes in plain C++.
#ifndef FUSEGEN_CPU_PORTABLE_HORIZONTAL_H_
#define FUSEGEN_CPU_PORTABLE_HORIZONTAL_H_

#include <cstring>

#include "row_blends.h"
#include "tap_table.h"

namespace fusegen {
namespace FUSEGEN_PRIVATE {
namespace cpu {
namespace portable {

// Count and Step are compile-time copies of the tap count and `step`, or 0 to use the run-time
// values. A nonzero Step implies interleaved pixels.
template <class Sum, int Channels, int Count, int Step, class T>
void horizontal_sums(Sum kind, const TapTable<typename Sum::Weight>& table, Row<const T> from,
                     ptrdiff_t step, Row<typename Sum::Result> to) {
  if (Step) step = Step, from.distance = 1;
  const int count = Count ? Count : table.count, limit = table.limit;
  const int* const first = table.first;
  const typename Sum::Weight* weight = table.weights(0);
  for (ptrdiff_t x = 0, width = table.width; x < width; ++x, weight += limit) {
    Row<const T> tap = from + first[x] * step;
    decltype(Sum::term(0, 0)) sum[Channels];
    for (int c = 0; c < Channels; ++c) sum[c] = Sum::term(*tap.plane(c), weight[0]);
    for (int k = 1; k < count; ++k) {
      tap = tap + step;
      for (int c = 0; c < Channels; ++c) sum[c] += Sum::term(*tap.plane(c), weight[k]);
    }
    for (int c = 0; c < Channels; ++c) to.plane(c)[x] = kind.finish(sum[c]);
  }
}

template <class Sum>
class ScalarHorizontal {
  using Table = TapTable<typename Sum::Weight>;

 public:
  ScalarHorizontal(Sum sum, const Table& table, int step, Arena&)
      : sum_(sum), table_(table), step_(step) {}

  void prepare(const Table&) {}

  // Plain C++ is quicker a pass at a time, where compilers can vectorise it.
  template <class Blend>
  bool blend(const DirectBand<Blend>&) const {
    return false;
  }

  template <class T>
  void operator()(Row<const T> from, int channels, ptrdiff_t, Row<typename Sum::Result> to) const {
    if (std::is_same_v<Sum, PairSum> || channels == 1)
      return horizontal_sums<Sum, 1, 0, 0>(sum_, table_, from, step_, to);
    if (step_ != 3) return horizontal_sums<Sum, 3, 0, 0>(sum_, table_, from, step_, to);
    if constexpr (Sum::kMaxTaps <= 2) {
      // Horizontal<LinearSum> has its own loop for two.
      horizontal_sums<Sum, 3, 1, 3>(sum_, table_, from, step_, to);
    } else if (table_.count == 2) {
      horizontal_sums<Sum, 3, 2, 3>(sum_, table_, from, step_, to);
    } else if (table_.count == 3) {
      horizontal_sums<Sum, 3, 3, 3>(sum_, table_, from, step_, to);
    } else {
      horizontal_sums<Sum, 3, 0, 3>(sum_, table_, from, step_, to);
    }
  }

 protected:
  const Sum sum_;
  const Table& table_;
  const int step_;
};

template <class Sum>
struct Horizontal : ScalarHorizontal<Sum> {
  using ScalarHorizontal<Sum>::ScalarHorizontal;
};

// Copies each column's two three-byte pixels out as three words, so that compilers can vectorise
// the sums. With each weight split as 16 * coarse + fine, those fit 16 bits.
template <>
class Horizontal<LinearSum> : ScalarHorizontal<LinearSum> {
 public:
  Horizontal(LinearSum sum, const TapTable<int32_t>& table, int step, Arena& arena)
      : ScalarHorizontal(sum, table, step, arena),
        weights_(arena.take<Weights>(divide_up(table.width, kRun))) {}

  using ScalarHorizontal::blend;

  void prepare(const TapTable<int32_t>& table) {
    if (!has_pixel_pairs()) return;
    for (int k = 0; k < 2; ++k) {
      for (int x = 0; x < table.width; ++x) {
        weights_[x / kRun].coarse[k][x % kRun] = static_cast<uint16_t>(table.weights(x)[k] >> 4);
        weights_[x / kRun].fine[k][x % kRun] = static_cast<uint16_t>(table.weights(x)[k] & 15);
      }
    }
  }

  void operator()(Row<const uint8_t> from, int channels, ptrdiff_t lookahead,
                  Row<int16_t> to) const {
    if (channels == 1 || !has_pixel_pairs()) {
      return ScalarHorizontal::operator()(from, channels, lookahead, to);
    }
    for (int x = 0; x < table_.width; x += kRun) {
      run(from.first, lookahead, table_.first + x, weights_[x / kRun], to + x,
          minimum(kRun, table_.width - x));
    }
  }

 private:
  static constexpr int kRun = 128;
  struct Weights {
    uint16_t coarse[2][kRun], fine[2][kRun];
  };

  bool has_pixel_pairs() const { return step_ == 3 && table_.count == 2; }

  static void run(const uint8_t* pixels, ptrdiff_t lookahead, const int* first, const Weights& w,
                  Row<int16_t> to, int n) {
    uint16_t words[3][kRun];
    for (int x = 0; x < n; ++x) {
      const uint8_t* pair = pixels + 3 * ptrdiff_t{first[x]};
      for (int i = 0; i < 3; ++i) {
        words[i][x] = static_cast<uint16_t>(pair[2 * i] | pair[2 * i + 1] << 8);
      }
    }
    for (int x = 0; x < n; x += 8) prefetch(pixels, lookahead + 3 * ptrdiff_t{first[x]});
    int16_t sums[3][kRun];  // which nothing can alias
    for (int x = 0; x < n; ++x) {
      const auto sum = [&](uint16_t left, uint16_t right) {
        const auto fine = static_cast<uint16_t>(left * w.fine[0][x] + right * w.fine[1][x]);
        const auto coarse = static_cast<uint16_t>(left * w.coarse[0][x] + right * w.coarse[1][x]);
        return static_cast<int16_t>(coarse + static_cast<uint16_t>(fine >> 4));
      };
      sums[0][x] = sum(words[0][x] & 255, words[1][x] >> 8);
      sums[1][x] = sum(words[0][x] >> 8, words[2][x] & 255);
      sums[2][x] = sum(words[1][x] & 255, words[2][x] >> 8);
    }
    for (int c = 0; c < 3; ++c) std::memcpy(to.plane(c), sums[c], n * sizeof(int16_t));
  }

  Weights* const weights_;
};

}  // namespace portable
}  // namespace cpu
}  // namespace FUSEGEN_PRIVATE
}  // namespace fusegen

#endif
