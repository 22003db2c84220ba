// The sums of ../sums.h on vectors, which take two taps of each column at a time.
// rows.h includes this once for each instruction set.

namespace fusegen {
namespace FUSEGEN_PRIVATE {
namespace cpu {
namespace FUSEGEN_ISA {

// One channel's running sums for a group of columns. `Weights` holds two taps of each column in the
// order that the arithmetic wants them.
template <class Sum>
struct Sums;

// Widening with zip8 splits each lane's eight columns between two vectors. These give a column's
// vector and its index there.
//
//   pairs  0 1 2 3 4 5 6 7 | 8 .. 15  ->  low  0 1 2 3 | 8 9 10 11    high  4 5 6 7 | 12 13 14 15
inline int zipped_half(int column) { return column / 4 % 2; }
inline int zipped_place(int column) { return column / 8 * 4 + column % 4; }

// With each weight split as 16 * coarse + fine, the products fit bytes and the sums 16 bits.
template <>
struct Sums<LinearSum> {
  struct Weights {
    uint8_t coarse[kWords][2], fine[kWords][2];

    void set(int column, int tap, int32_t weight) {
      coarse[column][tap] = static_cast<uint8_t>(minimum(weight >> 4, 127));
      fine[column][tap] = static_cast<uint8_t>(weight - 16 * coarse[column][tap]);
    }
  };
  Ints sum;

  FUSEGEN_SIMD_INLINE void start(Ints pairs, const Weights& w) {
    sum = add16(dot8(pairs, load(w.coarse)), shift16_right<4>(dot8(pairs, load(w.fine))));
  }
  FUSEGEN_SIMD_INLINE void add(Ints, const Weights&) {}
  FUSEGEN_SIMD_INLINE void finish(LinearSum, int16_t* to) const { store(to, sum); }
};

// Narrows 16-bit values to bytes. The upper half of the store is a duplicate, which the next group
// overwrites.
FUSEGEN_SIMD_INLINE void store_as_bytes(uint8_t* to, Ints words) {
  store(to, order_packed(pack16(words, words)));
}

template <>
struct Sums<NearestSum> {
  struct Weights {
    void set(int, int, int32_t) {}
  };
  Ints sum;

  FUSEGEN_SIMD_INLINE void start(Ints pairs, const Weights&) { sum = bit_and(pairs, splat16(255)); }
  FUSEGEN_SIMD_INLINE void add(Ints, const Weights&) {}
  FUSEGEN_SIMD_INLINE void finish(NearestSum, uint8_t* to) const { store_as_bytes(to, sum); }
};

template <>
struct Sums<PairSum> {
  using Weights = Sums<NearestSum>::Weights;
  Ints sum;

  FUSEGEN_SIMD_INLINE void start(Ints pairs, const Weights&) { sum = pairs; }
  FUSEGEN_SIMD_INLINE void add(Ints, const Weights&) {}
  FUSEGEN_SIMD_INLINE void finish(PairSum, uint16_t* to) const { store(to, sum); }
};

template <>
struct Sums<Int16Sum> {
  struct Weights {
    uint8_t value[kWords][2];

    void set(int column, int tap, int32_t weight) {
      value[column][tap] = static_cast<uint8_t>(weight);
    }
  };
  Ints sum;

  FUSEGEN_SIMD_INLINE void start(Ints pairs, const Weights& w) {
    sum = running(dot8(pairs, load(w.value)));
  }
  FUSEGEN_SIMD_INLINE void add(Ints pairs, const Weights& w) {
    sum = running(add16(sum, dot8(pairs, load(w.value))));
  }
  FUSEGEN_SIMD_INLINE void finish(Int16Sum, int16_t* to) const { store(to, sum); }
};

template <>
struct Sums<Int32Sum> {
  struct Weights {
    int16_t value[2][kFloats][2];

    void set(int column, int tap, int32_t weight) {
      value[zipped_half(column)][zipped_place(column)][tap] = static_cast<int16_t>(weight);
    }
  };
  Ints low, high;

  FUSEGEN_SIMD_INLINE void start(Ints pairs, const Weights& w) {
    low = high = zero();
    add(pairs, w);
  }
  FUSEGEN_SIMD_INLINE void add(Ints pairs, const Weights& w) {
    low = add_dot16(low, zip8_low(pairs, zero()), load(w.value[0]));
    high = add_dot16(high, zip8_high(pairs, zero()), load(w.value[1]));
  }
  FUSEGEN_SIMD_INLINE void finish(Int32Sum, int32_t* to) const { store_zipped(to, low, high); }
};

FUSEGEN_SIMD_INLINE Ints shift32_rounding(Ints sums, int bits) {
  return shift32_right(add32(sums, splat32((1 << bits) >> 1)), bits);
}

// The running PillowSum or TorchSum of kWords columns, in either pass. See SplitWeight.
template <class Sum>
struct WideSums {
  Ints first, second;  // of the low parts, for the two halves of a zip
  Ints high;

  template <bool IsFirst>
  FUSEGEN_SIMD_INLINE void add(Ints pairs, Ints first_weights, Ints second_weights,
                               [[maybe_unused]] Ints high_weights) {
    const Ints a = zip8_low(pairs, zero()), b = zip8_high(pairs, zero());
    first = running(IsFirst ? dot16(a, first_weights) : add_dot16(first, a, first_weights));
    second = running(IsFirst ? dot16(b, second_weights) : add_dot16(second, b, second_weights));
    if constexpr (std::is_same_v<Sum, PillowSum>) {
      high = running(IsFirst ? dot8_signed(pairs, high_weights)
                             : add16(high, dot8_signed(pairs, high_weights)));
    }
  }

  // In 16 bits, not yet saturated.
  FUSEGEN_SIMD_INLINE Ints levels(PillowSum) const {
    const Ints carry = pack32(shift32_right<16>(first), shift32_right<16>(second));
    return shift16_rounding<kFixedBits - 16>(add16(high, carry));
  }
  FUSEGEN_SIMD_INLINE Ints levels(TorchSum sum) const {
    return pack32(shift32_rounding(first, sum.bits), shift32_rounding(second, sum.bits));
  }
};

template <class Sum>
struct AntialiasedSums {
  struct Weights {
    Sums<Int32Sum>::Weights low;
    int8_t high[kWords][2];

    void set(int column, int tap, int32_t weight) {
      const SplitWeight parts(weight);
      low.set(column, tap, parts.low);
      high[column][tap] = parts.high;
    }
  };
  WideSums<Sum> sums;

  FUSEGEN_SIMD_INLINE void start(Ints pairs, const Weights& w) {
    sums.template add<true>(pairs, load(w.low.value[0]), load(w.low.value[1]), load(w.high));
  }
  FUSEGEN_SIMD_INLINE void add(Ints pairs, const Weights& w) {
    sums.template add<false>(pairs, load(w.low.value[0]), load(w.low.value[1]), load(w.high));
  }
  FUSEGEN_SIMD_INLINE void finish(Sum sum, uint8_t* to) const {
    store_as_bytes(to, sums.levels(sum));
  }
};

template <>
struct Sums<PillowSum> : AntialiasedSums<PillowSum> {};
template <>
struct Sums<TorchSum> : AntialiasedSums<TorchSum> {};

template <>
struct Sums<FloatSum> {
  struct Weights {
    float value[2][2][kFloats];

    void set(int column, int tap, float weight) {
      value[zipped_half(column)][tap][zipped_place(column)] = weight;
    }
  };
  Floats low, high;

  // `shifted` holds floats that are 2^23 more than the pixels. One rounding takes that off again
  // and multiplies, which saves a conversion.
  static FUSEGEN_SIMD_INLINE Floats term(Ints shifted, const Weights& w, int half, int tap) {
    const Floats weight = load_floats(w.value[half][tap]);
    return multiply_add(floats_of(shifted), weight, multiply(weight, splat(-0x1p23f)));
  }
  template <bool IsFirst>
  FUSEGEN_SIMD_INLINE void add_pair(Ints pairs, const Weights& w) {
    const Ints taps[2] = {bit_and(pairs, splat16(255)), high_bytes(pairs)},
               exponent = splat16(0x4b00);
    FUSEGEN_SIMD_UNROLL
    for (int k = 0; k < 2; ++k) {
      const Floats a = term(zip16_low(taps[k], exponent), w, 0, k);
      const Floats b = term(zip16_high(taps[k], exponent), w, 1, k);
      low = IsFirst && k == 0 ? a : FUSEGEN_ISA::add(low, a);
      high = IsFirst && k == 0 ? b : FUSEGEN_ISA::add(high, b);
    }
  }
  FUSEGEN_SIMD_INLINE void start(Ints pairs, const Weights& w) { add_pair<true>(pairs, w); }
  FUSEGEN_SIMD_INLINE void add(Ints pairs, const Weights& w) { add_pair<false>(pairs, w); }
  FUSEGEN_SIMD_INLINE void finish(FloatSum, float* to) const {
    store_zipped(to, bits_of(low), bits_of(high));
  }
};

}  // namespace FUSEGEN_ISA
}  // namespace cpu
}  // namespace FUSEGEN_PRIVATE
}  // namespace fusegen
