// Vertical passes. portable.h has their twins.
// rows.h includes this once for each instruction set.

namespace fusegen {
namespace {
namespace cpu {
namespace FUSEGEN_ISA {

// A blend gives the levels of kWords columns, in 16 bits each.
struct LinearBlend {
  const int16_t *above, *below;
  Ints upper, lower;

  FUSEGEN_SIMD_INLINE Ints operator()(ptrdiff_t x) const {
    return shift16_rounding<2>(
        add16(multiply16_high(load(above + x), upper), multiply16_high(load(below + x), lower)));
  }
};

template <class To>
FUSEGEN_SIMD_FUNCTION void vertical_linear(Row<const int16_t> above, Row<const int16_t> below,
                                           int w0, int w1, To to, int channels, int n) {
  for (int c = 0; c < channels; ++c) {
    write_levels(to, c, n, LinearBlend{above.plane(c), below.plane(c), splat16(w0), splat16(w1)});
  }
}

struct WarpBlend {
  const int16_t *above, *below;
  Ints weight;

  FUSEGEN_SIMD_INLINE Ints operator()(ptrdiff_t x) const {
    const Ints upper = load(above + x), delta = subtract16(load(below + x), upper);
    return shift16_rounding<kWarpBits>(add16(upper, multiply16_high(add16(delta, delta), weight)));
  }
};

template <class To>
FUSEGEN_SIMD_FUNCTION void vertical_warp(Row<const int16_t> above, Row<const int16_t> below,
                                         int fraction, To to, int channels, int n) {
  const Ints weight = splat16(fraction << (15 - kWarpBits));
  for (int c = 0; c < channels; ++c) {
    write_levels(to, c, n, WarpBlend{above.plane(c), below.plane(c), weight});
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
    for (int i = 0; i < 4; ++i) v[i] = fixed_to_pixels(zero(), v[i]);
    store(to + x, to_bytes(v));
  }
}

FUSEGEN_SIMD_INLINE Ints splat_pair(const int16_t (&pair)[2]) {
  int both;
  std::memcpy(&both, pair, sizeof both);
  return splat32(both);
}

template <class Sum>
FUSEGEN_SIMD_FUNCTION void vertical_pillow(const RowPairs& given, [[maybe_unused]] Sum sum, Row<uint8_t> to,
                                           int channels, int n) {
  constexpr bool kIsSplit = std::is_same_v<Sum, PillowSum>;
  const RowPairs taps = given;
  for (int c = 0; c < channels; ++c) {
    for (int x = 0; x < n; x += kBytes) {
      const ptrdiff_t at = c * taps.distance + x;
      Ints coarse[4] = {zero(), zero(), zero(), zero()}, fine[4] = {zero(), zero(), zero(), zero()};
      for (int k = 0; k < taps.count; ++k) {
        // Pairs of 16-bit values, in the order that packing undoes.
        const Ints a = load(taps.rows[2 * k] + at), b = load(taps.rows[2 * k + 1] + at);
        const Ints low = zip8_low(a, b), high = zip8_high(a, b);
        const Ints pairs[4] = {zip8_low(low, zero()), zip8_high(low, zero()),
                               zip8_low(high, zero()), zip8_high(high, zero())};
        const WeightPair& w = taps.weights[k];
        FUSEGEN_SIMD_UNROLL
        for (int i = 0; i < 4; ++i) {
          if (kIsSplit) coarse[i] = add_dot16(coarse[i], pairs[i], splat_pair(w.coarse));
          fine[i] = add_dot16(fine[i], pairs[i], splat_pair(w.fine));
        }
      }
      FUSEGEN_SIMD_UNROLL
      for (int i = 0; i < 4; ++i) {
        if constexpr (kIsSplit) {
          fine[i] = fixed_to_pixels(coarse[i], fine[i]);
        } else {
          fine[i] = torch_to_pixels(sum, fine[i]);
        }
      }
      store(to.plane(c) + x, pack16(pack32(fine[0], fine[1]), pack32(fine[2], fine[3])));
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

FUSEGEN_SIMD_INLINE Ints means_of(Ints sums, Floats inverse_area) {
  return to_ints(multiply(to_floats(sums), inverse_area));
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
  const bool is_halving = block.is_halving();
  const Floats inverse_area = splat(block.inverse_area);
  for (int x = 0; x < n; x += kBytes) {
    Ints v[2];
    FUSEGEN_SIMD_UNROLL
    for (int i = 0; i < 2; ++i) {
      const Ints sums = load(sum + x + i * kWords);
      v[i] = is_halving ? shift16_rounding<2>(sums)
                        : pack32(means_of(zip16_low(sums, zero()), inverse_area),
                                 means_of(zip16_high(sums, zero()), inverse_area));
    }
    store(to + x, order_packed(pack16(v[0], v[1])));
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
}  // namespace
}  // namespace fusegen
