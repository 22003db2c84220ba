// Row functions that unpack pixel formats into planes. portable.h has their twins.
// rows.h includes this once for each instruction set.

namespace fusegen {
namespace {
namespace cpu {
namespace FUSEGEN_ISA {

// Each load is shuffled into groups of four, for transpose_to_planes:
//
//   B0 G0 R0 B1 G1 R1 B2 G2 R2 B3 G3 R3  ->  B0 B1 B2 B3  G0 G1 G2 G3  R0 R1 R2 R3
template <int Step>
FUSEGEN_SIMD_FUNCTION void deinterleave(const uint8_t* pixels, Row<uint8_t> to, int n) {
  uint8_t order[16];
  for (int i = 0; i < 16; ++i) order[i] = static_cast<uint8_t>(i % 4 * Step + i / 4);
  const Ints sort = broadcast_lane(order);
  const uint32_t lanes[4] = {0, 16 * Step, 32 * Step, 48 * Step};
  for (int x = 0; x < n; x += kBytes, pixels += kBytes * Step) {
    Ints v[4];
    FUSEGEN_SIMD_UNROLL
    for (int i = 0; i < 4; ++i) v[i] = shuffle(load_lanes(pixels + 4 * Step * i, lanes), sort);
    const Planes<3> planes = transpose_to_planes(v);
    FUSEGEN_SIMD_UNROLL
    for (int c = 0; c < 3; ++c) store(to.plane(c) + x, planes.plane[c]);
  }
}

//   a0 b0 a1 b1 a2 b2 ..  ->  a0 a1 a2 ..
FUSEGEN_SIMD_FUNCTION void even_bytes(const uint8_t* from, uint8_t* to, int n) {
  for (int x = 0; x < n; x += kBytes, from += 2 * kBytes) {
    const Ints low = bit_and(load(from), splat16(255)),
               high = bit_and(load(from + kBytes), splat16(255));
    store(to + x, order_packed(pack16(low, high)));
  }
}

// The load reverses the lanes, and the shuffle the bytes of each:
//
//   0 .. 15 | 16 .. 31  ->  16 .. 31 | 0 .. 15  ->  31 .. 16 | 15 .. 0
FUSEGEN_SIMD_FUNCTION void reverse_row(const uint8_t* from, uint8_t* to, int n) {
  if (n < kBytes) return portable::reverse_row(from, to, n);
  const uint8_t bytes[16] = {15, 14, 13, 12, 11, 10, 9, 8, 7, 6, 5, 4, 3, 2, 1, 0};
  const uint32_t lanes[4] = {48, 32, 16, 0};
  for (int next = 0; next < n; next += kBytes) {
    const int x = minimum(next, n - kBytes);
    store(to + x, shuffle(load_lanes(from + (n - kBytes - x), lanes + (4 - kLanes)),
                          broadcast_lane(bytes)));
  }
}

//   a0 a1 a2 ..,  b0 b1 b2 ..  ->  a0 b0 a1 b1 a2 b2 ..
FUSEGEN_SIMD_FUNCTION void interleave_pairs(const uint8_t* first, const uint8_t* second,
                                            uint8_t* pairs, int n) {
  for (int x = 0; x < n; x += kBytes) {
    const Ints a = load(first + x), b = load(second + x);
    store_zipped(pairs + 2 * x, zip8_low(a, b), zip8_high(a, b));
  }
}

// Each operand holds pairs of 16 bits: blue and green; red and anything.
FUSEGEN_SIMD_INLINE Ints gray_levels(Ints blue_green, Ints red) {
  const Ints half = splat32(1 << (kGrayBits - 1));
  const Ints sum = add_dot16(half, blue_green, splat_pair(kGrayBlue, kGrayGreen));
  return shift32_right<kGrayBits>(add_dot16(sum, red, splat_pair(kGrayRed, 0)));
}

FUSEGEN_SIMD_INLINE Ints gray_words(Ints blue_green, Ints red) {
  return pack32(gray_levels(zip8_low(blue_green, zero()), zip8_low(red, zero())),
                gray_levels(zip8_high(blue_green, zero()), zip8_high(red, zero())));
}

FUSEGEN_SIMD_FUNCTION void gray_from_planes(Row<const uint8_t> bgr, uint8_t* gray, int n) {
  for (int x = 0; x < n; x += kBytes) {
    const Ints b = load(bgr.plane(0) + x), g = load(bgr.plane(1) + x), r = load(bgr.plane(2) + x);
    store(gray + x, pack16(gray_words(zip8_low(b, g), zip8_low(r, r)),
                           gray_words(zip8_high(b, g), zip8_high(r, r))));
  }
}

// A shuffle that zero-extends byte i of each 32 bits. For i = 1:
//
//   a0 a1 a2 a3  b0 b1 b2 b3 ..  ->  a1 0 0 0  b1 0 0 0 ..
FUSEGEN_SIMD_INLINE Ints widen_byte(int i) {
  const uint8_t starts[16] = {0, 128, 128, 128, 4,  128, 128, 128,
                              8, 128, 128, 128, 12, 128, 128, 128};
  return add32(broadcast_lane(starts), splat32(i));
}

// Each 32 bits of a load hold four pixels of luma, or the two chroma pairs for them. So the packs
// leave each lane transposed, and a last shuffle restores the order:
//
//   0 4 8 12  1 5 9 13  2 6 10 14  3 7 11 15  ->  0 1 2 3 .. 15
FUSEGEN_SIMD_FUNCTION void bgr_from_yuv(const uint8_t* luma, const uint8_t* chroma, int u_offset,
                                        YuvMatrix m, Row<uint8_t> to, int n) {
  const uint8_t transposed[16] = {0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15};
  const Ints pick_u[2] = {widen_byte(u_offset), widen_byte(2 + u_offset)};
  const Ints pick_v[2] = {widen_byte(1 - u_offset), widen_byte(3 - u_offset)};
  for (int x = 0; x < n; x += kBytes) {
    const Ints y = subtract8_saturating(load(luma + x), splat8(m.floor)), uv = load(chroma + x);
    Ints words[2][3];
    FUSEGEN_SIMD_UNROLL
    for (int i = 0; i < 2; ++i) {
      const Ints u = add32(shuffle(uv, pick_u[i]), splat32(-128));
      const Ints v = add32(shuffle(uv, pick_v[i]), splat32(-128));
      const Ints chroma_term[3] = {
          multiply32(u, splat32(m.blue_u)),
          add32(multiply32(u, splat32(m.green_u)), multiply32(v, splat32(m.green_v))),
          multiply32(v, splat32(m.red_v))};
      Ints luma_term[2];
      FUSEGEN_SIMD_UNROLL
      for (int j = 0; j < 2; ++j) {
        const Ints level = shuffle(y, widen_byte(2 * i + j));
        luma_term[j] = add32(multiply32(level, splat32(m.luma)), splat32(m.bias));
      }
      FUSEGEN_SIMD_UNROLL
      for (int c = 0; c < 3; ++c) {
        words[i][c] = pack32(shift32_right<kYuvBits>(add32(luma_term[0], chroma_term[c])),
                             shift32_right<kYuvBits>(add32(luma_term[1], chroma_term[c])));
      }
    }
    FUSEGEN_SIMD_UNROLL
    for (int c = 0; c < 3; ++c) {
      store(to.plane(c) + x, shuffle(pack16(words[0][c], words[1][c]), broadcast_lane(transposed)));
    }
  }
}

// Each 32 bits of a load hold four pixels of luma, or the chroma pairs of two. Widening the even and
// the odd pairs takes no shuffle across lanes, and a last one restores the order:
//
//   0 2 4 6  1 3 5 7  8 10 12 14  9 11 13 15  ->  0 1 2 3 .. 15
FUSEGEN_SIMD_FUNCTION void bgr_from_yuv444(const uint8_t* luma, const uint16_t* chroma, int u_offset,
                                           const YuvMatrix& matrix, Row<uint8_t> to, int n) {
  const YuvMatrix m = matrix;
  const uint8_t sorted[16] = {0, 4, 1, 5, 2, 6, 3, 7, 8, 12, 9, 13, 10, 14, 11, 15};
  const uint32_t halves[4] = {0, 32, 64, 96};
  const Ints pick_u[2] = {widen_byte(u_offset), widen_byte(2 + u_offset)};
  const Ints pick_v[2] = {widen_byte(1 - u_offset), widen_byte(3 - u_offset)};
  // Each channel's bias also centres the chroma.
  const int bias[3] = {m.bias - 128 * m.blue_u, m.bias - 128 * (m.green_u + m.green_v), m.bias - 128 * m.red_v};
  for (int x = 0; x < n; x += kBytes) {
    const Ints y = subtract8_saturating(load(luma + x), splat8(m.floor));
    Ints words[2][3];
    FUSEGEN_SIMD_UNROLL
    for (int i = 0; i < 2; ++i) {
      const Ints uv = load_lanes(reinterpret_cast<const uint8_t*>(chroma + x + 8 * i), halves);
      const Ints levels = i ? zip8_high(y, zero()) : zip8_low(y, zero());
      Ints sums[3][2];
      FUSEGEN_SIMD_UNROLL
      for (int j = 0; j < 2; ++j) {
        const Ints u = shuffle(uv, pick_u[j]), v = shuffle(uv, pick_v[j]);
        const Ints level = j ? shift32_right<16>(levels) : bit_and(levels, splat32(255));
        const Ints luma_term = multiply32(level, splat32(m.luma));
        const Ints chroma_term[3] = {
            multiply32(u, splat32(m.blue_u)),
            add32(multiply32(u, splat32(m.green_u)), multiply32(v, splat32(m.green_v))),
            multiply32(v, splat32(m.red_v))};
        FUSEGEN_SIMD_UNROLL
        for (int c = 0; c < 3; ++c) {
          sums[c][j] = shift32_right<kYuvBits>(add32(add32(luma_term, splat32(bias[c])), chroma_term[c]));
        }
      }
      FUSEGEN_SIMD_UNROLL
      for (int c = 0; c < 3; ++c) words[i][c] = pack32(sums[c][0], sums[c][1]);
    }
    FUSEGEN_SIMD_UNROLL
    for (int c = 0; c < 3; ++c) {
      store(to.plane(c) + x, shuffle(pack16(words[0][c], words[1][c]), broadcast_lane(sorted)));
    }
  }
}

}  // namespace FUSEGEN_ISA
}  // namespace cpu
}  // namespace
}  // namespace fusegen
