// Pixel formats to planes. portable.h has their twins.
// rows.h includes this once for each instruction set.

namespace fusegen {
namespace {
namespace cpu {
namespace FUSEGEN_ISA {

template <int Step>
FUSEGEN_SIMD_FUNCTION void split_pixels(const uint8_t* pixels, Row<uint8_t> to, int n) {
  uint8_t order[16];
  for (int i = 0; i < 16; ++i) order[i] = static_cast<uint8_t>(i % 4 * Step + i / 4);
  const Ints sort = each_lane(order);
  const uint32_t lanes[4] = {0, 16 * Step, 32 * Step, 48 * Step};
  for (int x = 0; x < n; x += kBytes, pixels += kBytes * Step) {
    Ints v[4];
    FUSEGEN_SIMD_UNROLL
    for (int i = 0; i < 4; ++i) v[i] = shuffle(load_lanes(pixels + 4 * Step * i, lanes), sort);
    const Planes<3> planes = by_channel(v);
    FUSEGEN_SIMD_UNROLL
    for (int c = 0; c < 3; ++c) store(to.plane(c) + x, planes.plane[c]);
  }
}

// Each operand holds pairs of 16 bits: blue and green; red and anything.
FUSEGEN_SIMD_INLINE Ints gray_levels(Ints blue_green, Ints red) {
  const Ints half = all32(1 << (kGrayBits - 1));
  const Ints sum = add_dot16(half, blue_green, all_pairs(kGrayBlue, kGrayGreen));
  return shift32_right<kGrayBits>(add_dot16(sum, red, all_pairs(kGrayRed, 0)));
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

// A shuffle that keeps byte i of each 32 bits.
FUSEGEN_SIMD_INLINE Ints byte_of_each(int i) {
  const uint8_t starts[16] = {0, 128, 128, 128, 4,  128, 128, 128,
                              8, 128, 128, 128, 12, 128, 128, 128};
  return add32(each_lane(starts), all32(i));
}

// Each 32 bits of a load hold four pixels of luma, or the two pairs of chroma for them.
FUSEGEN_SIMD_FUNCTION void bgr_from_yuv(const uint8_t* luma, const uint8_t* chroma, int u_offset,
                                        Row<uint8_t> to, int n) {
  const uint8_t transposed[16] = {0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15};
  const Ints pick_u[2] = {byte_of_each(u_offset), byte_of_each(2 + u_offset)};
  const Ints pick_v[2] = {byte_of_each(1 - u_offset), byte_of_each(3 - u_offset)};
  const int half = 1 << (kYuvBits - 1);
  for (int x = 0; x < n; x += kBytes) {
    const Ints y = subtract8_to_zero(load(luma + x), all8(16)), uv = load(chroma + x);
    Ints words[2][3];
    FUSEGEN_SIMD_UNROLL
    for (int i = 0; i < 2; ++i) {
      const Ints u = add32(shuffle(uv, pick_u[i]), all32(-128));
      const Ints v = add32(shuffle(uv, pick_v[i]), all32(-128));
      const Ints tint[3] = {
          multiply32(u, all32(kYuvBlueU)),
          add32(multiply32(u, all32(kYuvGreenU)), multiply32(v, all32(kYuvGreenV))),
          multiply32(v, all32(kYuvRedV))};
      Ints light[2];
      FUSEGEN_SIMD_UNROLL
      for (int j = 0; j < 2; ++j) {
        const Ints level = shuffle(y, byte_of_each(2 * i + j));
        light[j] = add32(multiply32(level, all32(kYuvLuma)), all32(half));
      }
      FUSEGEN_SIMD_UNROLL
      for (int c = 0; c < 3; ++c) {
        words[i][c] = pack32(shift32_right<kYuvBits>(add32(light[0], tint[c])),
                             shift32_right<kYuvBits>(add32(light[1], tint[c])));
      }
    }
    FUSEGEN_SIMD_UNROLL
    for (int c = 0; c < 3; ++c) {
      store(to.plane(c) + x, shuffle(pack16(words[0][c], words[1][c]), each_lane(transposed)));
    }
  }
}

}  // namespace FUSEGEN_ISA
}  // namespace cpu
}  // namespace
}  // namespace fusegen
