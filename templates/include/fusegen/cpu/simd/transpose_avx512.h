// What transposed_rows.h needs of AVX-512. A group is four pixels, which VNNI weighs as bytes.
#ifndef FUSEGEN_CPU_SIMD_TRANSPOSE_AVX512_H_
#define FUSEGEN_CPU_SIMD_TRANSPOSE_AVX512_H_

#include "rows.h"

namespace fusegen {
namespace FUSEGEN_PRIVATE {
namespace cpu {
namespace avx512 {

template <class Sum>
struct Transposed {
  static constexpr int kPixels = 4, kInterleavedGroups = 4, kPlanarGroups = 4;
  static constexpr int kDigits = std::is_same_v<Sum, PillowSum> ? 3 : 2;

  struct Group {
    uint8_t channel[3][kBytes];
  };

  // Minus each weight, in signed digits of base 256. Those reach further below zero than above it,
  // and the largest weights are positive.
  struct Weights {
    int8_t digit[kDigits][kPixels];

    void set(int k, int32_t weight) {
      for (int d = 0, rest = -weight; d < kDigits; rest = (rest - digit[d++][k]) >> 8)
        digit[d][k] = static_cast<int8_t>(rest);
    }
  };

  // A lane for each group:  B0 G0 R0 B1 ..  ->  B0 B1 B2 B3  G0 G1 G2 G3  R0 R1 R2 R3  -
  static FUSEGEN_SIMD_INLINE Ints pixel_order(int step) {
    uint8_t order[kBytes];
    FUSEGEN_SHORT_CODE
    for (int i = 0; i < kBytes; ++i)
      order[i] = static_cast<uint8_t>((i / 16 * 4 + i % 4) * step + i / 4 % 4);
    return load(order);
  }

  static FUSEGEN_SIMD_INLINE void from_pixels(const uint8_t* from, ptrdiff_t stride, Ints order,
                                              Group* to) {
    Planes<3> fours[4];
    FUSEGEN_SIMD_UNROLL
    for (int i = 0; i < 4; ++i) {
      Ints rows[4];
      FUSEGEN_SIMD_UNROLL
      for (int k = 0; k < 4; ++k, from += stride) rows[k] = permute(order, load(from));
      fours[i] = transpose_to_planes(rows);
    }
    FUSEGEN_SIMD_UNROLL
    for (int c = 0; c < 3; ++c)
      keep({fours[0].plane[c], fours[1].plane[c], fours[2].plane[c], fours[3].plane[c]}, to, c);
  }

  static FUSEGEN_SIMD_INLINE void from_planes(const uint8_t* from, ptrdiff_t distance,
                                              ptrdiff_t stride, Group* to) {
    const auto pitch = static_cast<uint32_t>(stride);  // of scratch rows
    const uint32_t offsets[4] = {0, pitch, 2 * pitch, 3 * pitch};
    FUSEGEN_SIMD_KEEP_LOOP
    for (int c = 0; c < 3; ++c, from += distance) {
      Ints fours[4];
      FUSEGEN_SIMD_UNROLL
      for (int i = 0; i < 4; ++i)
        fours[i] = order_packed_twice(load_lanes(from + 4 * i * stride, offsets));
      keep(fours, to, c);
    }
  }

  static FUSEGEN_SIMD_INLINE void sum_column(const Group* groups, const Weights* weights, int count,
                                             Sum sum, Ints (&levels)[3]) {
    Ints sums[3][kDigits] = {};
    for (int k = 0; k < count; ++k) {
      FUSEGEN_SIMD_UNROLL
      for (int c = 0; c < 3; ++c) {
        const Ints pixels = load(groups[k].channel[c]);
        FUSEGEN_SIMD_UNROLL
        for (int d = 0; d < kDigits; ++d)
          sums[c][d] = running(add_dot8(sums[c][d], pixels, splat_bytes(weights[k].digit[d])));
      }
    }
    FUSEGEN_SIMD_UNROLL
    for (int c = 0; c < 3; ++c) {
      Ints total = sums[c][kDigits - 1];
      FUSEGEN_SIMD_UNROLL
      for (int d = kDigits - 2; d >= 0; --d) total = add32(shift32_left<8>(total), sums[c][d]);
      levels[c] = shift32_right(subtract32(splat32((1 << sum.bits) >> 1), total), sum.bits);
    }
  }

  static FUSEGEN_SIMD_INLINE void store_columns(const Ints (*levels)[3], int c,
                                                uint8_t* const* rows, ptrdiff_t x) {
    static constexpr uint8_t kByRow[16] = {0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15};
    Ints v[4];
    FUSEGEN_SIMD_UNROLL
    for (int i = 0; i < 4; ++i, levels += 4) {
      v[i] = pack16(pack32(levels[0][c], levels[1][c]), pack32(levels[2][c], levels[3][c]));
      v[i] = shuffle(v[i], broadcast_lane(kByRow));
    }
    const Planes<3> first = transpose_to_planes(v);
    const Ints last = zip64_high(zip32_high(v[0], v[1]), zip32_high(v[2], v[3]));
    FUSEGEN_SIMD_UNROLL
    for (int i = 0; i < 4; ++i) {
      const Ints lanes = i < 3 ? first.plane[i] : last;
      store_lane<0>(rows[i] + x, lanes);
      store_lane<1>(rows[i + 4] + x, lanes);
      store_lane<2>(rows[i + 8] + x, lanes);
      store_lane<3>(rows[i + 12] + x, lanes);
    }
  }

 private:
  // Each vector has four rows, and a lane for each group.
  static FUSEGEN_SIMD_INLINE void keep(const Ints (&fours)[4], Group* to, int c) {
    FUSEGEN_SIMD_UNROLL
    for (int g = 0; g < 4; g += 2) {
      const Ints upper = lanes_of(fours[0], fours[1], g, g + 4, g + 1, g + 5);
      const Ints lower = lanes_of(fours[2], fours[3], g, g + 4, g + 1, g + 5);
      store(to[g].channel[c], lanes_of(upper, lower, 0, 1, 4, 5));
      store(to[g + 1].channel[c], lanes_of(upper, lower, 2, 3, 6, 7));
    }
  }
};

}  // namespace avx512
}  // namespace cpu
}  // namespace FUSEGEN_PRIVATE
}  // namespace fusegen

#endif
