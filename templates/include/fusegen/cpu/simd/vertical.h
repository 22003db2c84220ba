// Vertical passes. portable.h has their twins.
// rows.h includes this once for each instruction set.

namespace fusegen {
namespace {
namespace cpu {
namespace FUSEGEN_ISA {

FUSEGEN_SIMD_FUNCTION void vertical_linear(const int16_t* above, const int16_t* below, int16_t w0,
                                           int16_t w1, uint8_t* to, int n) {
  const Ints upper = splat16(w0), lower = splat16(w1);
  for (int x = 0; x < n; x += kBytes) {
    Ints v[2];
    FUSEGEN_SIMD_UNROLL
    for (int i = 0; i < 2; ++i) {
      v[i] = shift16_rounding<2>(add16(multiply16_high(load(above + x + i * kWords), upper),
                                       multiply16_high(load(below + x + i * kWords), lower)));
    }
    store(to + x, order_packed(pack16(v[0], v[1])));
  }
}

FUSEGEN_SIMD_FUNCTION void vertical_warp(const int16_t* above, const int16_t* below, int fraction,
                                         uint8_t* to, int n) {
  const Ints weight = splat16(fraction << (15 - kWarpBits));
  for (int x = 0; x < n; x += kBytes) {
    Ints v[2];
    FUSEGEN_SIMD_UNROLL
    for (int i = 0; i < 2; ++i) {
      const Ints upper = load(above + x + i * kWords);
      const Ints delta = subtract16(load(below + x + i * kWords), upper);
      v[i] =
          shift16_rounding<kWarpBits>(add16(upper, multiply16_high(add16(delta, delta), weight)));
    }
    store(to + x, order_packed(pack16(v[0], v[1])));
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

// A vector of each row, as pairs of 16-bit values, in the order that packing undoes.
FUSEGEN_SIMD_INLINE void load_pairs(const RowPair& rows, ptrdiff_t at, Ints (&pairs)[4]) {
  const Ints a = load(rows.row[0] + at), b = load(rows.row[1] + at);
  const Ints low = zip8_low(a, b), high = zip8_high(a, b);
  pairs[0] = zip8_low(low, zero()), pairs[1] = zip8_high(low, zero());
  pairs[2] = zip8_low(high, zero()), pairs[3] = zip8_high(high, zero());
}

FUSEGEN_SIMD_FUNCTION void vertical_pillow(const RowPair* rows, int count, ptrdiff_t offset,
                                           uint8_t* to, int n) {
  for (int x = 0; x < n; x += kBytes) {
    Ints coarse[4] = {zero(), zero(), zero(), zero()}, fine[4] = {zero(), zero(), zero(), zero()};
    for (int k = 0; k < count; ++k) {
      Ints pairs[4];
      load_pairs(rows[k], offset + x, pairs);
      const Ints coarse_weights = splat_pair(rows[k].coarse),
                 fine_weights = splat_pair(rows[k].fine);
      FUSEGEN_SIMD_UNROLL
      for (int i = 0; i < 4; ++i) {
        coarse[i] = add_dot16(coarse[i], pairs[i], coarse_weights);
        fine[i] = add_dot16(fine[i], pairs[i], fine_weights);
      }
    }
    FUSEGEN_SIMD_UNROLL
    for (int i = 0; i < 4; ++i) fine[i] = fixed_to_pixels(coarse[i], fine[i]);
    store(to + x, pack16(pack32(fine[0], fine[1]), pack32(fine[2], fine[3])));
  }
}

FUSEGEN_SIMD_INLINE Ints rounded_sums(Ints sums, int bits) {
  return fixed_to_pixels(zero(), multiply32(sums, splat32(1 << (kFixedBits - bits))));
}

FUSEGEN_SIMD_FUNCTION void narrow_row(const int32_t* sums, int bits, uint8_t* to, int n) {
  for (int x = 0; x < n; x += kBytes) {
    Ints v[4];
    FUSEGEN_SIMD_UNROLL
    for (int i = 0; i < 4; ++i) v[i] = rounded_sums(load(sums + x + i * kFloats), bits);
    store(to + x, to_bytes(v));
  }
}

FUSEGEN_SIMD_FUNCTION void vertical_torch(const RowPair* rows, int count, ptrdiff_t offset,
                                          int bits, uint8_t* to, int n) {
  for (int x = 0; x < n; x += kBytes) {
    Ints v[4] = {zero(), zero(), zero(), zero()};
    for (int k = 0; k < count; ++k) {
      Ints pairs[4];
      load_pairs(rows[k], offset + x, pairs);
      const Ints weights = splat_pair(rows[k].fine);
      FUSEGEN_SIMD_UNROLL
      for (int i = 0; i < 4; ++i) v[i] = add_dot16(v[i], pairs[i], weights);
    }
    FUSEGEN_SIMD_UNROLL
    for (int i = 0; i < 4; ++i) v[i] = rounded_sums(v[i], bits);
    store(to + x, pack16(pack32(v[0], v[1]), pack32(v[2], v[3])));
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
