// Row functions that unpack pixel formats into planes. portable.h has their twins.
// rows.h includes this once for each instruction set.

namespace fusegen {
namespace FUSEGEN_PRIVATE {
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

// A shuffle that zero-extends every `step`th byte of a lane to 32 bits. From byte 1, in steps of 2:
//
//   a b c d e f g h ..  ->  b 0 0 0  d 0 0 0  f 0 0 0  h 0 0 0
FUSEGEN_SIMD_INLINE Ints widening(int first, int step) {
  const uint32_t zeros = 0x80808000,
                 lane[4] = {zeros, zeros + step, zeros + 2 * step, zeros + 3 * step};
  return add32(broadcast_lane(reinterpret_cast<const uint8_t*>(lane)), splat32(first));
}

// bgr_of, on samples of 32 bits.
struct YuvOp {
  Ints floor, luma, blue_u, green_u, green_v, red_v, bias[3];

  // Each channel's bias also centres the chroma.
  FUSEGEN_SIMD_INLINE explicit YuvOp(const YuvMatrix& m)
      : floor(splat8(m.floor)),
        luma(splat32(m.luma)),
        blue_u(splat32(m.blue_u)),
        green_u(splat32(m.green_u)),
        green_v(splat32(m.green_v)),
        red_v(splat32(m.red_v)),
        bias{splat32(m.bias - 128 * m.blue_u), splat32(m.bias - 128 * (m.green_u + m.green_v)),
             splat32(m.bias - 128 * m.red_v)} {}

  FUSEGEN_SIMD_INLINE Planes<3> chroma_terms(Ints u, Ints v) const {
    return {{add32(bias[0], multiply32(u, blue_u)),
             add32(add32(bias[1], multiply32(u, green_u)), multiply32(v, green_v)),
             add32(bias[2], multiply32(v, red_v))}};
  }

  // Levels of 16 bits, not yet saturated, from the even and the odd pixels.
  FUSEGEN_SIMD_INLINE Planes<3> levels(Ints even_luma, const Planes<3>& even, Ints odd_luma,
                                       const Planes<3>& odd) const {
    const Ints a = multiply32(even_luma, luma), b = multiply32(odd_luma, luma);
    Planes<3> result;
    FUSEGEN_SIMD_UNROLL
    for (int c = 0; c < 3; ++c) {
      result.plane[c] =
          shift16_right<kYuvBits - 16>(zip_high16(add32(a, even.plane[c]), add32(b, odd.plane[c])));
    }
    return result;
  }
};

FUSEGEN_SIMD_FUNCTION void bgr_from_yuv(const uint8_t* luma, const uint8_t* chroma, int u_offset,
                                        const YuvMatrix& matrix, Row<uint8_t> to, int n) {
  const YuvOp op(matrix);
  const Ints pick_u[2] = {widening(u_offset, 2), widening(8 + u_offset, 2)};
  const Ints pick_v[2] = {widening(1 - u_offset, 2), widening(9 - u_offset, 2)};
  for (int x = 0; x < n; x += kBytes) {
    const Ints y = subtract8_saturating(load(luma + x), op.floor), uv = load(chroma + x);
    Planes<3> halves[2];
    FUSEGEN_SIMD_UNROLL
    for (int i = 0; i < 2; ++i) {
      const Planes<3> terms = op.chroma_terms(shuffle(uv, pick_u[i]), shuffle(uv, pick_v[i]));
      halves[i] = op.levels(shuffle(y, widening(8 * i, 2)), terms,
                            shuffle(y, widening(8 * i + 1, 2)), terms);
    }
    FUSEGEN_SIMD_UNROLL
    for (int c = 0; c < 3; ++c)
      store(to.plane(c) + x, pack16(halves[0].plane[c], halves[1].plane[c]));
  }
}

FUSEGEN_SIMD_FUNCTION void bgr_from_yuv444(const uint16_t* luma, const uint16_t* chroma,
                                           int u_offset, const YuvMatrix& matrix, Row<uint8_t> to,
                                           int n) {
  const YuvOp op(matrix);
  const Ints pick_u[2] = {widening(u_offset, 4), widening(2 + u_offset, 4)};
  const Ints pick_v[2] = {widening(1 - u_offset, 4), widening(3 - u_offset, 4)};
  for (int x = 0; x < n; x += kBytes) {
    Planes<3> halves[2];
    FUSEGEN_SIMD_UNROLL
    for (int i = 0; i < 2; ++i) {
      const Ints y = subtract8_saturating(load(luma + x + i * kWords), op.floor);
      const Ints uv = load(chroma + x + i * kWords);
      halves[i] = op.levels(bit_and(y, splat32(255)),
                            op.chroma_terms(shuffle(uv, pick_u[0]), shuffle(uv, pick_v[0])),
                            shuffle(y, widening(2, 4)),
                            op.chroma_terms(shuffle(uv, pick_u[1]), shuffle(uv, pick_v[1])));
    }
    FUSEGEN_SIMD_UNROLL
    for (int c = 0; c < 3; ++c) {
      store(to.plane(c) + x, order_packed(pack16(halves[0].plane[c], halves[1].plane[c])));
    }
  }
}

}  // namespace FUSEGEN_ISA
}  // namespace cpu
}  // namespace FUSEGEN_PRIVATE
}  // namespace fusegen
