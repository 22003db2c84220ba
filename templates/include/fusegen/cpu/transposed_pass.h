// The antialiased horizontal pass for long filters, on AVX2. It transposes 16 rows at a time, so
// that a vector holds one pair of neighbouring pixels from each row. All rows share a column's
// weights, so the pass is then a vertical one, with no shuffle for each tap.
//
//   row 0    a0 a1 a2 a3 ..          pair 0   a0 a1  b0 b1 .. p0 p1
//   row 1    b0 b1 b2 b3 ..    ->    pair 1   a2 a3  b2 b3 .. p2 p3
//   row 15   p0 p1 p2 p3 ..
//
// Each pair is then widened to 16 bits, once for all the columns that weigh it.
#ifndef FUSEGEN_CPU_TRANSPOSED_PASS_H_
#define FUSEGEN_CPU_TRANSPOSED_PASS_H_

#include "horizontal_pass.h"

namespace fusegen {
namespace FUSEGEN_PRIVATE {
namespace cpu {

constexpr int kTransposedRows = 16;

class RowsPass {
 public:
  // Filters the source's rows from y on into to[0] to to[15], whose planes are `distance` apart.
  virtual void operator()(int y, uint8_t* const* to, ptrdiff_t distance) const = 0;

 protected:
  ~RowsPass() = default;
};

#if FUSEGEN_SIMD && !defined(__AARCH64EL__)

namespace simd {

// Transposes 8 by 8 values of 16 bits, in each lane.
FUSEGEN_SIMD_INLINE void transpose_words(Ints (&v)[8]) {
  Ints a[8], b[8];
  FUSEGEN_SIMD_UNROLL
  for (int i = 0; i < 4; ++i) {
    a[i] = zip16_low(v[2 * i], v[2 * i + 1]);
    a[i + 4] = zip16_high(v[2 * i], v[2 * i + 1]);
  }
  FUSEGEN_SIMD_UNROLL
  for (int i = 0; i < 4; ++i) {
    b[i / 2 * 4 + i % 2] = zip32_low(a[2 * i], a[2 * i + 1]);
    b[i / 2 * 4 + i % 2 + 2] = zip32_high(a[2 * i], a[2 * i + 1]);
  }
  FUSEGEN_SIMD_UNROLL
  for (int i = 0; i < 4; ++i) {
    v[2 * i] = zip64_low(b[2 * i], b[2 * i + 1]);
    v[2 * i + 1] = zip64_high(b[2 * i], b[2 * i + 1]);
  }
}

template <class Sum>
class TransposedPass final : public RowsPass {
 public:
  // `taps_of(x, weights)` is as for TapTable::fill. The source has three channels.
  template <class TapsOf>
  TransposedPass(Rows<uint8_t>& source, Sum sum, const ResizeJob& job, int tap_limit,
                 const Context& context, const TapsOf& taps_of)
      : source_(source),
        sum_(sum),
        width_(job.columns.size),
        height_(job.resampling.y.from),
        taps_(context.table(job.key(),
                            [&](const Context& kept) -> auto& {
                              return kept.arena.make<PairTaps>(job, tap_limit, context.arena,
                                                               kept.arena, taps_of);
                            })),
        capacity_(tap_limit / 2 + 2 + kSparePairs),
        pairs_(context.arena.take<Pair>(capacity_)),
        pitch_(Context::pitch_for<uint8_t>(source.width)),
        planes_(context.arena.take<uint8_t>(3 * pitch_ * kRows)) {}

  void operator()(int y, uint8_t* const* to, ptrdiff_t distance) const override {
    const int rows = minimum(kRows, height_ - y);
    Row<const uint8_t> from = {};
    if (rows == kRows) from = source_.in_place({y, kRows});
    if (from.first) {
      // Interleaved channels are taken in memory order.
      const bool swaps = from.distance < 0;
      const Target target = {to, swaps ? 2 * distance : 0, swaps ? -distance : distance};
      return run<true>(swaps ? from.plane(2) : from.first, source_.stride, target);
    }
    for (int i = 0; i < rows; ++i) source_.write(y + i, {planes_ + 3 * pitch_ * i, pitch_});
    run<false>(planes_, 3 * pitch_, {to, 0, distance});
  }

 private:
  static constexpr bool kIsPillow = std::is_same_v<Sum, PillowSum>;
  static constexpr int kRows = kTransposedRows;
  // Room past one column's pairs, so that they are seldom moved back to the buffer's start.
  static constexpr int kSparePairs = 64;

  // Two pixels of each row: widened, for the two halves of a zip, and for Pillow as bytes too.
  struct Pair {
    uint8_t channel[3][2 + kIsPillow][kBytes];
  };

  // Each column weighs `count` pairs, from its `first` on.
  struct PairTaps {
    int count;
    int* first;
    WeightPair* weights;

    template <class TapsOf>
    PairTaps(const ResizeJob& job, int tap_limit, Arena& scratch, Arena& kept,
             const TapsOf& taps_of) {
      const int width = job.columns.size;
      int32_t* const taps = scratch.take<int32_t>(tap_limit);
      const size_t room = tap_limit / 2 + 1;
      first = kept.take<int>(width);
      weights = kept.take<WeightPair>(room * width);
      std::memset(weights, 0, room * width * sizeof(WeightPair));
      count = 1;
      for (int x = 0; x < width; ++x) {
        const TapRange range = taps_of(job.columns.begin + x, taps);
        const int start = range.first - job.source.begin;
        first[x] = start / 2;
        for (int k = 0, at = start % 2; k < range.count; ++k, ++at) {
          weights[x * room + at / 2].set(at % 2, SplitWeight(taps[k]));
          if (taps[k] != 0) count = maximum(count, at / 2 + 1);
        }
      }
      for (int x = 1; x < width; ++x) {
        std::memmove(weights + static_cast<size_t>(x) * count, weights + x * room,
                     count * sizeof(WeightPair));
      }
    }
  };

  struct Target {
    uint8_t* const* rows;
    ptrdiff_t first, distance;
  };

  // Row i and row i + 8, from there on.
  static FUSEGEN_SIMD_INLINE void load_rows(const uint8_t* from, ptrdiff_t stride, Ints (&v)[8]) {
    const uint8_t* lower = from + 8 * stride;
    FUSEGEN_SIMD_UNROLL
    for (int i = 0; i < 8; ++i, from += stride, lower += stride) {
      v[i] = _mm256_inserti128_si256(_mm256_castsi128_si256(load_lane(from)), load_lane(lower), 1);
    }
  }

  static FUSEGEN_SIMD_INLINE void keep(Ints pixels, Pair& pair, int c) {
    store(pair.channel[c][0], zip8_low(pixels, zero()));
    store(pair.channel[c][1], zip8_high(pixels, zero()));
    if constexpr (kIsPillow) store(pair.channel[c][2], pixels);
  }

  // Transposes the next 2 pairs of interleaved rows, or the next 8 of planes. Returns that count.
  template <bool IsInterleaved>
  FUSEGEN_SIMD_INLINE int transpose(const uint8_t* rows, ptrdiff_t stride, ptrdiff_t pair,
                                    Ints order, Pair* to) const {
    Ints v[8];
    if constexpr (IsInterleaved) {
      const uint8_t* const from = rows + 2 * pair * source_.step;
      load_rows(from, stride, v);
      FUSEGEN_SIMD_UNROLL
      for (int i = 0; i < 8; ++i) v[i] = shuffle(v[i], order);
      transpose_words(v);
      FUSEGEN_SIMD_UNROLL
      for (int i = 0; i < 6; ++i) keep(v[i], to[i / 3], i % 3);
      return 2;
    }
    FUSEGEN_SIMD_KEEP_LOOP
    for (int c = 0; c < 3; ++c) {
      load_rows(rows + c * pitch_ + 2 * pair, stride, v);
      transpose_words(v);
      FUSEGEN_SIMD_UNROLL
      for (int i = 0; i < 8; ++i) keep(v[i], to[i], c);
    }
    return 8;
  }

  FUSEGEN_SIMD_INLINE void sum_column(const Pair* pairs, const WeightPair* weights, int count,
                                      Ints (&levels)[3]) const {
    WideSums<Sum> sums[3] = {};
    for (int k = 0; k < count; ++k) {
      int32_t low, high;
      std::memcpy(&low, weights[k].low, sizeof low);
      std::memcpy(&high, weights[k].high, sizeof high);
      FUSEGEN_SIMD_UNROLL
      for (int c = 0; c < 3; ++c) {
        const auto& pixels = pairs[k].channel[c];
        sums[c].first = running(add_dot16(sums[c].first, load(pixels[0]), splat32(low)));
        sums[c].second = running(add_dot16(sums[c].second, load(pixels[1]), splat32(low)));
        if constexpr (kIsPillow) {
          sums[c].high = running(add16(sums[c].high, dot8_signed(load(pixels[2]), splat32(high))));
        }
      }
    }
    FUSEGEN_SIMD_UNROLL
    for (int c = 0; c < 3; ++c) levels[c] = sums[c].levels(sum_);
  }

  // Transposes 16 columns back into their rows.
  static FUSEGEN_SIMD_INLINE void store_columns(const Ints (&levels)[kRows][3], const Target& to,
                                                ptrdiff_t x) {
    alignas(16) static constexpr uint8_t kZip[16] = {0, 8,  1, 9,  2, 10, 3, 11,
                                                     4, 12, 5, 13, 6, 14, 7, 15};
    FUSEGEN_SIMD_KEEP_LOOP
    for (int c = 0; c < 3; ++c) {
      Ints v[8];
      FUSEGEN_SIMD_UNROLL
      for (int i = 0; i < 8; ++i) {
        v[i] = shuffle(pack16(levels[2 * i][c], levels[2 * i + 1][c]), broadcast_lane(kZip));
      }
      transpose_words(v);
      const ptrdiff_t at = to.first + c * to.distance + x;
      FUSEGEN_SIMD_UNROLL
      for (int i = 0; i < 8; ++i) {
        _mm_storeu_si128(reinterpret_cast<__m128i*>(to.rows[i] + at), _mm256_castsi256_si128(v[i]));
        _mm_storeu_si128(reinterpret_cast<__m128i*>(to.rows[i + 8] + at),
                         _mm256_extracti128_si256(v[i], 1));
      }
    }
  }

  template <bool IsInterleaved>
  FUSEGEN_SIMD_FUNCTION void run(const uint8_t* rows, ptrdiff_t stride, const Target to) const {
    // B0 G0 R0 B1 G1 R1 B2 ..  ->  B0 B1  G0 G1  R0 R1  B2 B3  G2 G3  R2 R3
    alignas(16) uint8_t order[16] = {};
    for (int i = 0; i < 12; ++i)
      order[i] = static_cast<uint8_t>((i / 6 * 2 + i % 2) * source_.step + i / 2 % 3);
    const Ints pair_order = broadcast_lane(order);
    const int count = taps_.count, width = width_, capacity = capacity_,
              last = (source_.width - 1) / 2;
    const int* const firsts = taps_.first;
    const WeightPair* weights = taps_.weights;
    Pair* const pairs = pairs_;
    Ints levels[kRows][3] = {};
    // The next band of rows is fetched meanwhile, in the order of memory.
    const ptrdiff_t row_bytes = source_.width * source_.step;
    ptrdiff_t next_row = kRows * stride, ahead = 0;
    // `pairs` holds those from `base` up to `end`.
    for (int x = 0, base = 0, end = 0; x < width; ++x, weights += count) {
      const int first = firsts[x];
      if (first + count + 8 - base > capacity) {
        end = maximum(end, first);
        std::memmove(pairs, pairs + minimum(first - base, capacity - 1),
                     (end - first) * sizeof(Pair));
        base = first;
      }
      // Pairs past the row's end have no weight.
      while (end < first + count && end <= last) {
        end += transpose<IsInterleaved>(rows, stride, end, pair_order, pairs + (end - base));
        if constexpr (IsInterleaved) {
          FUSEGEN_SIMD_UNROLL
          for (int i = 0; i < 4; ++i) prefetch(rows, next_row + ahead + 64 * i);
          ahead += 64 * source_.step;
          if (ahead >= row_bytes) ahead = 0, next_row += stride;
        }
      }
      sum_column(pairs + (first - base), weights, count, levels[x % kRows]);
      if (x % kRows == kRows - 1 || x == width - 1) store_columns(levels, to, x - x % kRows);
    }
  }

  Rows<uint8_t>& source_;
  const Sum sum_;
  const int width_, height_;
  const PairTaps& taps_;
  const int capacity_;
  Pair* const pairs_;
  const ptrdiff_t pitch_;
  uint8_t* const planes_;  // for rows that are not in place
};

}  // namespace simd

constexpr bool kHasTransposedPass = true;

template <class Sum, class TapsOf>
const RowsPass* transposed_pass(Rows<uint8_t>& source, Sum sum, const ResizeJob& job, int tap_limit,
                                const Context& context, const TapsOf& taps_of) {
  return &context.arena.make<simd::TransposedPass<Sum>>(source, sum, job, tap_limit, context,
                                                        taps_of);
}
#else
constexpr bool kHasTransposedPass = false;

template <class... Arguments>
const RowsPass* transposed_pass(const Arguments&...) {
  return nullptr;
}
#endif

}  // namespace cpu
}  // namespace FUSEGEN_PRIVATE
}  // namespace fusegen

#endif
