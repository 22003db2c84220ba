// Vertical passes. portable.h has their twins.
// rows.h includes this once for each instruction set.

namespace fusegen {
namespace FUSEGEN_PRIVATE {
namespace cpu {
namespace FUSEGEN_ISA {

// A blend of row_blends.h, on kWords columns. Sums and levels have 16 bits each.
template <class Blend>
struct BlendOp;

template <>
struct BlendOp<LinearBlend> {
  Ints upper, lower;

  FUSEGEN_SIMD_INLINE explicit BlendOp(LinearBlend blend)
      : upper(splat16(blend.upper)), lower(splat16(blend.lower)) {}
  FUSEGEN_SIMD_INLINE Ints operator()(Ints above, Ints below) const {
    return shift16_rounding<2>(add16(multiply16_high(above, upper), multiply16_high(below, lower)));
  }
};

template <>
struct BlendOp<WarpBlend> {
  Ints weight;

  FUSEGEN_SIMD_INLINE explicit BlendOp(WarpBlend blend) : weight(splat16(blend.weight)) {}
  FUSEGEN_SIMD_INLINE Ints operator()(Ints above, Ints below) const {
    const Ints delta = subtract16(below, above);
    return shift16_rounding<kWarpBits>(add16(above, multiply16_high(add16(delta, delta), weight)));
  }
};

template <>
struct BlendOp<NoBlend> {
  FUSEGEN_SIMD_INLINE explicit BlendOp(NoBlend) {}
};

FUSEGEN_SIMD_INLINE Ints means_of(Ints sums, Floats inverse_area) {
  return to_ints(multiply(to_floats(sums), inverse_area));
}

// From the sums of whole blocks. OpenCV rounds ties up when it halves, and other ties to even. A
// block of nine has no ties, and 3641 / 2^15 is near enough to a ninth.
template <>
struct BlendOp<Block> {
  int factor;
  Ints factors;
  Floats inverse_area;

  FUSEGEN_SIMD_INLINE explicit BlendOp(const Block& block)
      : factor(block.is_halving()                ? 8192
               : block.width * block.height == 9 ? 3641
                                                 : 0),
        factors(splat16(factor)),
        inverse_area(splat(block.inverse_area)) {}
  FUSEGEN_SIMD_INLINE Ints operator()(Ints sums) const {
    if (factor) return multiply16_rounding(sums, factors);
    return pack32(means_of(zip16_low(sums, zero()), inverse_area),
                  means_of(zip16_high(sums, zero()), inverse_area));
  }
};

template <class Blend>
struct BlendedLevels {
  const int16_t *above, *below;
  BlendOp<Blend> blend;

  FUSEGEN_SIMD_INLINE Ints operator()(ptrdiff_t x) const {
    return blend(load(above + x), load(below + x));
  }
};

template <class Blend, class To>
FUSEGEN_SIMD_FUNCTION void vertical_blend(Row<const int16_t> above, Row<const int16_t> below,
                                          Blend blend, const To& to, int channels, int n) {
  const BlendOp<Blend> op(blend);
  for (int c = 0; c < channels; ++c) {
    write_levels(to, c, n, BlendedLevels<Blend>{above.plane(c), below.plane(c), op});
  }
}

FUSEGEN_SIMD_FUNCTION void vertical_cubic(const int32_t* const (&rows)[4], const int (&weight)[4],
                                          uint8_t* to, int n) {
  Floats scaled[4];
  for (int k = 0; k < 4; ++k) scaled[k] = splat(cubic_float_weight(weight[k]));
  for (int x = 0; x < n; x += kBytes) {
    Ints v[4];
    FUSEGEN_SIMD_UNROLL
    for (int i = 0; i < 4; ++i) {
      const int at = x + i * kFloats;
      Floats sum = multiply(to_floats(load(rows[3] + at)), scaled[3]);
      FUSEGEN_SIMD_UNROLL
      for (int k = 2; k >= 0; --k)
        sum = add(sum, multiply(to_floats(load(rows[k] + at)), scaled[k]));
      v[i] = to_ints(sum);
    }
    store(to + x, to_bytes(v));
  }
}

FUSEGEN_SIMD_FUNCTION void vertical_lanczos(const int32_t* const (&rows)[8], const int (&weight)[8],
                                            uint8_t* to, int n) {
  for (int x = 0; x < n; x += kBytes) {
    Ints v[4] = {zero(), zero(), zero(), zero()};
    for (int k = 0; k < 8; ++k) {
      FUSEGEN_SIMD_UNROLL
      for (int i = 0; i < 4; ++i) {
        v[i] = add32(v[i], multiply32(load(rows[k] + x + i * kFloats), splat32(weight[k])));
      }
    }
    FUSEGEN_SIMD_UNROLL
    for (int i = 0; i < 4; ++i) v[i] = shift32_rounding(v[i], kFixedBits);
    store(to + x, to_bytes(v));
  }
}

FUSEGEN_SIMD_INLINE Ints splat_bytes(const void* four) {
  int bytes;
  std::memcpy(&bytes, four, sizeof bytes);
  return splat32(bytes);
}

// Adds pair k of the rows to the sums of one vector's columns, which are in the order of a zip.
template <bool IsFirst, class Sum>
FUSEGEN_SIMD_INLINE void add_row_pair(WideSums<Sum> (&sums)[2], const RowPairs& taps, ptrdiff_t k,
                                      ptrdiff_t at) {
  const Ints a = load(taps.rows[2 * k] + at), b = load(taps.rows[2 * k + 1] + at);
  const Ints low = splat_bytes(taps.weights[k].low), high = splat_bytes(taps.weights[k].high);
  sums[0].template add<IsFirst>(zip8_low(a, b), low, low, high);
  sums[1].template add<IsFirst>(zip8_high(a, b), low, low, high);
}

template <class Sum>
FUSEGEN_SIMD_FUNCTION void vertical_pillow(const RowPairs& given, Sum sum, Row<uint8_t> to,
                                           int channels, int n) {
  const RowPairs taps = given;
  for (int c = 0; c < channels; ++c) {
    for (ptrdiff_t x = 0; x < n; x += kBytes) {
      const ptrdiff_t at = c * taps.distance + x;
      WideSums<Sum> sums[2];
      add_row_pair<true>(sums, taps, 0, at);
      for (ptrdiff_t k = 1; k < taps.count; ++k) add_row_pair<false>(sums, taps, k, at);
      store(to.plane(c) + x, pack16(sums[0].levels(sum), sums[1].levels(sum)));
    }
  }
}

FUSEGEN_SIMD_FUNCTION void add_fused(const float* row, float weight, float* sum, int n) {
  int x = 0;
  for (; x + kFloats <= n; x += kFloats) {
    store_floats(sum + x, multiply_add(load_floats(row + x), splat(weight), load_floats(sum + x)));
  }
  portable::add_fused(row + x, weight, sum + x, n - x);
}

FUSEGEN_SIMD_FUNCTION void add_row(const int32_t* row, int32_t* sum, int n) {
  for (int x = 0; x < n; x += kFloats) store(sum + x, add32(load(sum + x), load(row + x)));
}

FUSEGEN_SIMD_FUNCTION void add_row(const int16_t* row, int16_t* sum, int n) {
  for (int x = 0; x < n; x += kWords) store(sum + x, add16(load(sum + x), load(row + x)));
}

// Only for blocks too large for 16 bits, so never for halving.
FUSEGEN_SIMD_FUNCTION void block_means(const int32_t* sum, const Block& block, uint8_t* to, int n) {
  const Floats inverse_area = splat(block.inverse_area);
  for (int x = 0; x < n; x += kBytes) {
    Ints v[4];
    FUSEGEN_SIMD_UNROLL
    for (int i = 0; i < 4; ++i) v[i] = means_of(load(sum + x + i * kFloats), inverse_area);
    store(to + x, to_bytes(v));
  }
}

FUSEGEN_SIMD_FUNCTION void block_means(const int16_t* sum, const Block& block, uint8_t* to, int n) {
  const BlendOp<Block> means(block);
  for (int x = 0; x < n; x += kBytes) {
    store(to + x, order_packed(pack16(means(load(sum + x)), means(load(sum + x + kWords)))));
  }
}

FUSEGEN_SIMD_FUNCTION void add_weighted(const float* row, float weight, bool is_first, float* sum,
                                        int n) {
  int x = 0;
  for (; x + kFloats <= n; x += kFloats) {
    const Floats term = multiply(load_floats(row + x), splat(weight));
    store_floats(sum + x, is_first ? term : add(load_floats(sum + x), term));
  }
  portable::add_weighted(row + x, weight, is_first, sum + x, n - x);
}

FUSEGEN_SIMD_FUNCTION void add_two_weighted(const float* upper, float upper_weight,
                                            const float* lower, float lower_weight, bool is_first,
                                            float* sum, int n) {
  int x = 0;
  for (; x + kFloats <= n; x += kFloats) {
    const Floats term = multiply(load_floats(upper + x), splat(upper_weight));
    const Floats so_far = is_first ? term : add(load_floats(sum + x), term);
    store_floats(sum + x, add(so_far, multiply(load_floats(lower + x), splat(lower_weight))));
  }
  portable::add_two_weighted(upper + x, upper_weight, lower + x, lower_weight, is_first, sum + x,
                             n - x);
}

FUSEGEN_SIMD_FUNCTION void round_row(const float* row, uint8_t* to, int n) {
  for (int x = 0; x < n; x += kBytes) {
    Ints v[4];
    FUSEGEN_SIMD_UNROLL
    for (int i = 0; i < 4; ++i) v[i] = to_ints(load_floats(row + x + i * kFloats));
    store(to + x, to_bytes(v));
  }
}

}  // namespace FUSEGEN_ISA
}  // namespace cpu
}  // namespace FUSEGEN_PRIVATE
}  // namespace fusegen
