// Row functions that may write to the caller's output, and so stay inside the row. portable.h has
// their twins.
// rows.h includes this once for each instruction set.

namespace fusegen {
namespace {
namespace cpu {
namespace FUSEGEN_ISA {

// Bytes. Three planes in short bursts are more than a processor's own prefetcher follows well.
constexpr size_t kWriteAhead = 2048;

// Stores compute(x) over a row of at least one vector. The first and last stores overlap their
// neighbours, so that the rest are aligned and there is no scalar tail.
template <class T, class Compute>
FUSEGEN_SIMD_INLINE void write_row(T* to, int n, const Compute& compute) {
  store_floats(to, compute(0));
  int x = kFloats - static_cast<int>(reinterpret_cast<uintptr_t>(to) / sizeof(T) % kFloats);
  for (; x + 4 * kFloats <= n; x += 4 * kFloats) {
    FUSEGEN_SIMD_UNROLL
    for (size_t line = 0; line < 4 * kFloats * sizeof(T); line += 64)
      prefetch(to + x, kWriteAhead + line);
    FUSEGEN_SIMD_UNROLL
    for (int i = 0; i < 4; ++i) store_floats(to + x + i * kFloats, compute(x + i * kFloats));
  }
  for (; x + kFloats < n; x += kFloats) {
    prefetch(to + x, kWriteAhead);
    store_floats(to + x, compute(x));
  }
  prefetch(to + x, kWriteAhead);
  store_floats(to + n - kFloats, compute(n - kFloats));
}

template <Scaling S, class T>
struct Normalizing {
  const T* from;
  Floats mean, factor;

  FUSEGEN_SIMD_INLINE Floats operator()(int x) const {
    const Floats centred = subtract(load_floats(from + x), mean);
    return S == Scaling::kDivide ? divide(centred, factor) : multiply(centred, factor);
  }
};

template <Scaling S, class T>
FUSEGEN_SIMD_FUNCTION void normalize_row(const T* from, Norm norm, float* to, int n) {
  if (n < kFloats) return portable::normalize_row<S>(from, norm, to, n);
  write_row(to, n, Normalizing<S, T>{from, all(norm.mean), all(norm.factor)});
}

// Divides bytes without a division: multiplies by a reciprocal that is held in two floats.
class ByteDivider {
 public:
  // That nearly always rounds as the division does. With only 256 inputs, it can be checked.
  explicit ByteDivider(Norm norm) : norm_(norm) {
    const double reciprocal = 1 / static_cast<double>(norm.factor);
    coarse_ = opaque(static_cast<float>(reciprocal));
    fine_ = static_cast<float>(reciprocal - coarse_);
    uint8_t bytes[256 + kBytes] = {};
    for (int i = 0; i < 256; ++i) bytes[i] = static_cast<uint8_t>(i);
    float divided[256], multiplied[256];
    normalize_row<Scaling::kDivide>(bytes, norm, divided, 256);
    multiply_row(bytes, multiplied, 256);
    is_exact_ = std::memcmp(divided, multiplied, sizeof divided) == 0;
  }

  void operator()(const uint8_t* from, float* to, int n) const {
    if (is_exact_ && n >= kFloats) return multiply_row(from, to, n);
    normalize_row<Scaling::kDivide>(from, norm_, to, n);
  }

 private:
  struct Multiplying {
    const uint8_t* from;
    Floats mean, coarse, fine;

    FUSEGEN_SIMD_INLINE Floats operator()(int x) const {
      const Floats centred = subtract(load_floats(from + x), mean);
      return multiply_add(centred, coarse, multiply(centred, fine));
    }
  };

  FUSEGEN_SIMD_FUNCTION void multiply_row(const uint8_t* from, float* to, int n) const {
    write_row(to, n, Multiplying{from, all(norm_.mean), all(coarse_), all(fine_)});
  }

  Norm norm_ = {};
  float coarse_ = 0, fine_ = 0;
  bool is_exact_ = false;
};

struct Filling {
  Floats value;
  FUSEGEN_SIMD_INLINE Floats operator()(int) const { return value; }
};

FUSEGEN_SIMD_FUNCTION void fill_row(float value, float* to, int n) {
  if (n < kFloats) return portable::fill_row(value, to, n);
  write_row(to, n, Filling{all(value)});
}

struct Copying {
  const float* from;
  FUSEGEN_SIMD_INLINE Floats operator()(int x) const { return load_floats(from + x); }
};

FUSEGEN_SIMD_FUNCTION void halve_row(const float* from, uint16_t* to, int n) {
  if (n < kFloats) return portable::halve_row(from, to, n);
  write_row(to, n, Copying{from});
}

// Like every 8-bit row, this one goes to scratch.
FUSEGEN_SIMD_FUNCTION void quantize_row(const float* from, Quantization q, uint8_t* to, int n) {
  const Floats scale = all(q.scale), least = all(q.least()), most = all(q.most());
  for (int x = 0; x < n; x += kBytes) {
    Ints v[4];
    FUSEGEN_SIMD_UNROLL
    for (int i = 0; i < 4; ++i) {
      const Floats steps = clamp(divide(load_floats(from + x + i * kFloats), scale), least, most);
      v[i] = bit_and(add32(to_ints(steps), all32(q.zero_point)), all32(255));
    }
    store(to + x, to_bytes(v));
  }
}

// For each of three lanes of interleaved values, the bytes that it takes from each plane.
template <int Size>
struct JoinShuffles {
  uint8_t index[3][3][16] = {};

  constexpr JoinShuffles() {
    for (int byte = 0; byte < 48; ++byte) {
      const int value = byte / Size;
      for (int c = 0; c < 3; ++c) {
        const int source = value % 3 == c ? value / 3 * Size + byte % Size : 128;
        index[byte / 16][c][byte % 16] = static_cast<uint8_t>(source);
      }
    }
  }
};

template <class T>
FUSEGEN_SIMD_FUNCTION void join_planes(Row<const T> from, T* pixels, int n) {
  constexpr int kValues = kBytes / sizeof(T);
  static constexpr JoinShuffles<sizeof(T)> kJoin;
  if (n < kValues) return portable::join_planes(from, pixels, n);
  for (int next = 0; next < n; next += kValues) {
    const int x = minimum(next, n - kValues);
    Ints joined[3] = {zero(), zero(), zero()};
    FUSEGEN_SIMD_UNROLL
    for (int c = 0; c < 3; ++c) {
      const Ints plane = load(from.plane(c) + x);
      FUSEGEN_SIMD_UNROLL
      for (int i = 0; i < 3; ++i) {
        joined[i] = bit_or(joined[i], shuffle(plane, each_lane(kJoin.index[i][c])));
      }
    }
    store_by_lane(pixels + 3 * x, joined[0], joined[1], joined[2]);
  }
}

}  // namespace FUSEGEN_ISA
}  // namespace cpu
}  // namespace
}  // namespace fusegen
