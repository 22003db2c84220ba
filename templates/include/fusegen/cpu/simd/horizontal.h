// Horizontal passes over 8-bit rows: a gather from gather.h, combined with one kind of sum.
// rows.h includes this once for each instruction set.

namespace fusegen {
namespace {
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
  static constexpr bool kHasOnePair = true;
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
  static constexpr bool kHasOnePair = true;
  struct Weights {
    void set(int, int, int32_t) {}
  };
  Ints pixels;

  FUSEGEN_SIMD_INLINE void start(Ints pairs, const Weights&) {
    pixels = bit_and(pairs, splat16(255));
  }
  FUSEGEN_SIMD_INLINE void add(Ints, const Weights&) {}
  FUSEGEN_SIMD_INLINE void finish(NearestSum, uint8_t* to) const { store_as_bytes(to, pixels); }
};

template <>
struct Sums<Int16Sum> {
  static constexpr bool kHasOnePair = false;
  struct Weights {
    uint8_t value[kWords][2];

    void set(int column, int tap, int32_t weight) {
      value[column][tap] = static_cast<uint8_t>(weight);
    }
  };
  Ints sum;

  FUSEGEN_SIMD_INLINE void start(Ints pairs, const Weights& w) { sum = dot8(pairs, load(w.value)); }
  FUSEGEN_SIMD_INLINE void add(Ints pairs, const Weights& w) {
    sum = add16(sum, dot8(pairs, load(w.value)));
  }
  FUSEGEN_SIMD_INLINE void finish(Int16Sum, int16_t* to) const { store(to, sum); }
};

template <>
struct Sums<Int32Sum> {
  static constexpr bool kHasOnePair = false;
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

FUSEGEN_SIMD_INLINE Ints fixed_to_pixels(Ints coarse, Ints fine) {
  const Ints sum = add32(shift32_left<kFineBits>(coarse), fine);
  return shift32_right<kFixedBits>(add32(sum, splat32(1 << (kFixedBits - 1))));
}

template <>
struct Sums<PillowSum> {
  static constexpr bool kHasOnePair = false;
  struct Weights {
    Sums<Int32Sum>::Weights coarse, fine;

    void set(int column, int tap, int32_t weight) {
      coarse.set(column, tap, weight >> kFineBits);
      fine.set(column, tap, weight & kFineMask);
    }
  };
  Sums<Int32Sum> coarse, fine;

  FUSEGEN_SIMD_INLINE void start(Ints pairs, const Weights& w) {
    coarse.start(pairs, w.coarse);
    fine.start(pairs, w.fine);
  }
  FUSEGEN_SIMD_INLINE void add(Ints pairs, const Weights& w) {
    coarse.add(pairs, w.coarse);
    fine.add(pairs, w.fine);
  }
  FUSEGEN_SIMD_INLINE void finish(PillowSum, uint8_t* to) const {
    store_as_bytes(
        to, pack32(fixed_to_pixels(coarse.low, fine.low), fixed_to_pixels(coarse.high, fine.high)));
  }
};

FUSEGEN_SIMD_INLINE Ints torch_to_pixels(TorchSum kind, Ints sum) {
  return shift32_right(add32(sum, splat32((1 << kind.bits) >> 1)), kind.bits);
}

template <>
struct Sums<TorchSum> : Sums<Int32Sum> {
  FUSEGEN_SIMD_INLINE void finish(TorchSum kind, uint8_t* to) const {
    store_as_bytes(to, pack32(torch_to_pixels(kind, low), torch_to_pixels(kind, high)));
  }
};

template <>
struct Sums<FloatSum> {
  static constexpr bool kHasOnePair = false;
  struct Weights {
    float value[2][2][kFloats];

    void set(int column, int tap, float weight) {
      value[zipped_half(column)][tap][zipped_place(column)] = weight;
    }
  };
  Floats low, high;

  static FUSEGEN_SIMD_INLINE Floats plus(Floats sum, Ints words, const float (&w)[2][kFloats]) {
    sum =
        FUSEGEN_ISA::add(sum, multiply(to_floats(bit_and(words, splat32(255))), load_floats(w[0])));
    return FUSEGEN_ISA::add(sum, multiply(to_floats(shift32_right<16>(words)), load_floats(w[1])));
  }
  FUSEGEN_SIMD_INLINE void start(Ints pairs, const Weights& w) {
    low = high = splat(0);
    add(pairs, w);
  }
  FUSEGEN_SIMD_INLINE void add(Ints pairs, const Weights& w) {
    low = plus(low, zip8_low(pairs, zero()), w.value[0]);
    high = plus(high, zip8_high(pairs, zero()), w.value[1]);
  }
  FUSEGEN_SIMD_INLINE void finish(FloatSum, float* to) const {
    store_zipped(to, bits_of(low), bits_of(high));
  }
};

// Only a vector's first three values count: they are one pixel.
FUSEGEN_SIMD_FUNCTION void horizontal_torch(const float* pixels, const TapRange* ranges,
                                            const float* weights, ptrdiff_t limit, Row<float> to,
                                            int n) {
  for (int x = 0; x < n; ++x, weights += limit) {
    const int count = ranges[x].count, fused = first_fused_tap(count);
    const float* const value = pixels + 3 * ranges[x].first;
    Floats sum = multiply(load_floats(value), splat(weights[0]));
    ptrdiff_t k = 1;
    for (; k < fused; k += 4) {
      FUSEGEN_SIMD_UNROLL
      for (int i = 0; i < 4; ++i)
        sum = add(sum, multiply(load_floats(value + 3 * (k + i)), splat(weights[k + i])));
    }
    for (; k < count; ++k) sum = multiply_add(load_floats(value + 3 * k), splat(weights[k]), sum);
    float pixel[kFloats];
    store_floats(pixel, sum);
    FUSEGEN_SIMD_UNROLL
    for (int c = 0; c < 3; ++c) to.plane(c)[x] = pixel[c];
  }
}

// A TapTable, laid out for vectors.
template <class Sum>
class Horizontal {
  using Weights = typename Sums<Sum>::Weights;
  using Result = typename Sum::Result;

 public:
  Horizontal(const TapTable<Sum>& table, int step, Arena& arena)
      : sum_(table.sum), gather_(table.width, step, arena),
        first_(arena.take<int>(static_cast<size_t>(gather_.groups) * kWords)),
        weights_(
            arena.take<Weights>(static_cast<size_t>(gather_.groups) * ((table.limit + 1) / 2))) {}

  void prepare(const TapTable<Sum>& table) {
    pairs_ = (table.count + 1) / 2;
    for (int x = 0; x < gather_.groups * kWords; ++x) {
      const int column = minimum(x, table.width - 1);
      const auto* weight = table.weights(column);
      first_[x] = table.first[column];
      Weights* packed = weights_ + static_cast<size_t>(x / kWords) * pairs_;
      for (int k = 0; k < table.count; k += 2, ++packed) {
        packed->set(x % kWords, 0, weight[k]);
        packed->set(x % kWords, 1, k + 1 < table.count ? weight[k + 1] : 0);
      }
    }
    gather_.prepare(first_, pairs_);
  }

  void operator()(Row<const uint8_t> from, int channels, ptrdiff_t lookahead,
                  Row<Result> to) const {
    gather_.with_gather(from, channels, lookahead, [&](const auto& gather) { run(gather, to); });
  }

 private:
  template <class Gather>
  FUSEGEN_SIMD_FUNCTION void run(const Gather& start, Row<Result> to) const {
    Gather gather = start;
    const Sum sum = sum_;
    constexpr int kChannels = Gather::kChannels;
    const int pairs = Sums<Sum>::kHasOnePair ? 1 : pairs_, end = gather_.groups * kWords;
    const Weights* weights = weights_;
    for (int x = 0; x < end; x += kWords, weights += pairs, gather.advance()) {
      Sums<Sum> sums[kChannels];
      typename Gather::Registers registers;
      gather.begin(registers);
      Planes<kChannels> taps = gather(0, registers);
      FUSEGEN_SIMD_UNROLL
      for (int c = 0; c < kChannels; ++c) sums[c].start(taps.plane[c], weights[0]);
      for (int pair = 1; pair < pairs; ++pair) {
        taps = gather(2 * pair, registers);
        FUSEGEN_SIMD_UNROLL
        for (int c = 0; c < kChannels; ++c) sums[c].add(taps.plane[c], weights[pair]);
      }
      FUSEGEN_SIMD_UNROLL
      for (int c = 0; c < kChannels; ++c) sums[c].finish(sum, to.plane(c) + x);
    }
  }

  const Sum sum_;
  GatherTable gather_;
  int* const first_;
  Weights* const weights_;
  int pairs_ = 1;
};

}  // namespace FUSEGEN_ISA
}  // namespace cpu
}  // namespace
}  // namespace fusegen
