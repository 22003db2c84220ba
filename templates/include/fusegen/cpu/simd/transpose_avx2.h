// What transposed_rows.h needs of AVX2. A group is two pixels, which are widened to 16 bits once
// for all the columns that weigh them.
#ifndef FUSEGEN_CPU_SIMD_TRANSPOSE_AVX2_H_
#define FUSEGEN_CPU_SIMD_TRANSPOSE_AVX2_H_

#include "rows.h"

namespace fusegen {
namespace FUSEGEN_PRIVATE {
namespace cpu {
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
struct Transposed {
  static constexpr int kPixels = 2, kInterleavedGroups = 2, kPlanarGroups = 8;
  static constexpr bool kIsPillow = std::is_same_v<Sum, PillowSum>;

  // Widened, for the two halves of a zip, and for Pillow as bytes too.
  struct Group {
    uint8_t channel[3][2 + kIsPillow][kBytes];
  };

  struct Weights : WeightPair {
    void set(int k, int32_t weight) { WeightPair::set(k, SplitWeight(weight)); }
  };

  // B0 G0 R0 B1 G1 R1 B2 ..  ->  B0 B1  G0 G1  R0 R1  B2 B3  G2 G3  R2 R3
  static FUSEGEN_SIMD_INLINE Ints pixel_order(int step) {
    uint8_t order[16] = {};
    for (int i = 0; i < 12; ++i)
      order[i] = static_cast<uint8_t>((i / 6 * 2 + i % 2) * step + i / 2 % 3);
    return broadcast_lane(order);
  }

  static FUSEGEN_SIMD_INLINE void from_pixels(const uint8_t* from, ptrdiff_t stride, Ints order,
                                              Group* to) {
    Ints v[8];
    load_rows(from, stride, v);
    FUSEGEN_SIMD_UNROLL
    for (int i = 0; i < 8; ++i) v[i] = shuffle(v[i], order);
    transpose_words(v);
    FUSEGEN_SIMD_UNROLL
    for (int i = 0; i < 6; ++i) keep(v[i], to[i / 3], i % 3);
  }

  static FUSEGEN_SIMD_INLINE void from_planes(const uint8_t* from, ptrdiff_t distance,
                                              ptrdiff_t stride, Group* to) {
    FUSEGEN_SIMD_KEEP_LOOP
    for (int c = 0; c < 3; ++c) {
      Ints v[8];
      load_rows(from + c * distance, stride, v);
      transpose_words(v);
      FUSEGEN_SIMD_UNROLL
      for (int i = 0; i < 8; ++i) keep(v[i], to[i], c);
    }
  }

  static FUSEGEN_SIMD_INLINE void sum_column(const Group* groups, const Weights* weights, int count,
                                             Sum sum, Ints (&levels)[3]) {
    WideSums<Sum> sums[3] = {};
    for (int k = 0; k < count; ++k) {
      const Ints low = splat_bytes(weights[k].low), high = splat_bytes(weights[k].high);
      FUSEGEN_SIMD_UNROLL
      for (int c = 0; c < 3; ++c) {
        const auto& pixels = groups[k].channel[c];
        sums[c].first = running(add_dot16(sums[c].first, load(pixels[0]), low));
        sums[c].second = running(add_dot16(sums[c].second, load(pixels[1]), low));
        if constexpr (kIsPillow)
          sums[c].high = running(add16(sums[c].high, dot8_signed(load(pixels[2]), high)));
      }
    }
    FUSEGEN_SIMD_UNROLL
    for (int c = 0; c < 3; ++c) levels[c] = sums[c].levels(sum);
  }

  static FUSEGEN_SIMD_INLINE void store_columns(const Ints (*levels)[3], int c,
                                                uint8_t* const* rows, ptrdiff_t x) {
    static constexpr uint8_t kZip[16] = {0, 8, 1, 9, 2, 10, 3, 11, 4, 12, 5, 13, 6, 14, 7, 15};
    Ints v[8];
    FUSEGEN_SIMD_UNROLL
    for (int i = 0; i < 8; ++i)
      v[i] = shuffle(pack16(levels[2 * i][c], levels[2 * i + 1][c]), broadcast_lane(kZip));
    transpose_words(v);
    FUSEGEN_SIMD_UNROLL
    for (int i = 0; i < 8; ++i) {
      _mm_storeu_si128(reinterpret_cast<__m128i*>(rows[i] + x), _mm256_castsi256_si128(v[i]));
      _mm_storeu_si128(reinterpret_cast<__m128i*>(rows[i + 8] + x),
                       _mm256_extracti128_si256(v[i], 1));
    }
  }

 private:
  // Row i and row i + 8, from there on.
  static FUSEGEN_SIMD_INLINE void load_rows(const uint8_t* from, ptrdiff_t stride, Ints (&v)[8]) {
    const uint8_t* lower = from + 8 * stride;
    FUSEGEN_SIMD_UNROLL
    for (int i = 0; i < 8; ++i, from += stride, lower += stride)
      v[i] = _mm256_inserti128_si256(_mm256_castsi128_si256(load_lane(from)), load_lane(lower), 1);
  }

  static FUSEGEN_SIMD_INLINE void keep(Ints pixels, Group& group, int c) {
    store(group.channel[c][0], zip8_low(pixels, zero()));
    store(group.channel[c][1], zip8_high(pixels, zero()));
    if constexpr (kIsPillow) store(group.channel[c][2], pixels);
  }
};

}  // namespace simd
}  // namespace cpu
}  // namespace FUSEGEN_PRIVATE
}  // namespace fusegen

#endif
