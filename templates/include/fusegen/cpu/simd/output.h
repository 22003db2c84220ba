// Row functions that may write to the caller's output, and so stay inside the row. portable.h has
// their twins.
// rows.h includes this once for each instruction set.

namespace fusegen {
namespace FUSEGEN_PRIVATE {
namespace cpu {
namespace FUSEGEN_ISA {

// The prefetch distance for stores, in bytes. The hardware prefetcher follows three planes, written
// in short bursts, poorly.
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
struct NormalizeOp {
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
  write_row(to, n, NormalizeOp<S, T>{from, splat(norm.mean), splat(norm.factor)});
}

struct ScaleOp {
  Floats mean, coarse, fine;

  FUSEGEN_SIMD_INLINE ScaleOp(const LevelScale& scale, float unit)
      : mean(splat(scale.mean * unit)),
        coarse(splat(scale.coarse / unit)),
        fine(splat(scale.fine / unit)) {}

  FUSEGEN_SIMD_INLINE Floats operator()(Floats levels) const {
    const Floats centred = subtract(levels, mean);
    return multiply_add(centred, coarse, multiply(centred, fine));
  }
};

struct ScaleBytesOp {
  const uint8_t* from;
  ScaleOp scale;

  FUSEGEN_SIMD_INLINE Floats operator()(int x) const { return scale(load_floats(from + x)); }
};

FUSEGEN_SIMD_FUNCTION void scale_levels(Row<const uint8_t> from, const ScaledRow& to, int channels,
                                        int n) {
  if (n < kFloats) return portable::scale_levels(from, to, channels, n);
  for (int c = 0; c < channels; ++c) {
    write_row(to.row.plane(c), n, ScaleBytesOp{from.plane(c), ScaleOp(to.scales[c], 1)});
  }
}

// Writes one channel. `levels(x)` gives kWords of them, in 16 bits each.
template <class Levels>
FUSEGEN_SIMD_INLINE void write_levels(Row<uint8_t> to, int c, int n, const Levels& levels) {
  for (int x = 0; x < n; x += kBytes) {
    store(to.plane(c) + x, order_packed(pack16(levels(x), levels(x + kWords))));
  }
}

// Resampled pixels are buffered 512 at a time, then normalised in a second loop. Two short chains
// of dependent instructions overlap better than one long one.
constexpr ptrdiff_t kLevelRun = 512;

// kWords levels. They are read as float16, so that one conversion from memory also widens them.
FUSEGEN_SIMD_INLINE void store_scaled(float* to, const uint16_t* levels, const ScaleOp& scale) {
  FUSEGEN_SIMD_UNROLL
  for (size_t line = 0; line < kWords * sizeof(float); line += 64) prefetch(to, kWriteAhead + line);
  store_floats(to, scale(load_floats(levels)));
  store_floats(to + kFloats, scale(load_floats(levels + kFloats)));
}

// Stores the groups of kWords levels that start at columns x to `end`. No group starts after
// `last`, so the final one overlaps its neighbour. Aligning the others would gain nothing.
FUSEGEN_SIMD_INLINE void store_run(float* to, ptrdiff_t x, ptrdiff_t end, ptrdiff_t last,
                                   const uint16_t* levels, const ScaleOp& scale) {
  for (; x + 2 * kWords <= end; x += 2 * kWords, levels += 2 * kWords) {
    store_scaled(to + x, levels, scale);
    store_scaled(to + x + kWords, levels + kWords, scale);
  }
  for (; x < end; x += kWords, levels += kWords) store_scaled(to + minimum(x, last), levels, scale);
}

template <class Levels>
FUSEGEN_SIMD_INLINE void write_levels(const ScaledRow& row, int c, int n, const Levels& levels) {
  const ScaleOp scale(row.scales[c], kLevelUnit);
  float short_row[kWords];
  float* const to = n < kWords ? short_row : row.row.plane(c);
  const ptrdiff_t last = maximum(n - kWords, 0);
  alignas(kBytes) uint16_t run[kLevelRun];
  for (ptrdiff_t x = 0; x < n; x += kLevelRun) {
    const ptrdiff_t size = minimum(kLevelRun, n - x);
    for (ptrdiff_t i = 0; i < size; i += 2 * kWords) {
      store(run + i, levels(x + i));
      store(run + i + kWords, levels(x + i + kWords));
    }
    if (size % kWords) store(run + size / kWords * kWords, levels(last));
    store_run(to, x, x + size, last, run, scale);
  }
  if (n < kWords) std::memcpy(row.row.plane(c), short_row, n * sizeof(float));
}

FUSEGEN_SIMD_FUNCTION void fill_runs(float value, float* first, ptrdiff_t pitch, int runs,
                                     size_t length) {
  if (length < kFloats) return portable::fill_runs(value, first, pitch, runs, length);
  for (int i = 0; i < runs; ++i) {
    float* const to = first + i * pitch;
    if (simd::fill_long_run(value, to, length)) continue;
    for (size_t x = 0; x + kFloats < length; x += kFloats) store_floats(to + x, splat(value));
    store_floats(to + length - kFloats, splat(value));
  }
}

struct CopyOp {
  const float* from;
  FUSEGEN_SIMD_INLINE Floats operator()(int x) const { return load_floats(from + x); }
};

FUSEGEN_SIMD_FUNCTION void float16_row(const float* from, uint16_t* to, int n) {
  if (n < kFloats) return portable::float16_row(from, to, n);
  write_row(to, n, CopyOp{from});
}

// Runs of a constant length, which compilers vectorise for this instruction set.
FUSEGEN_SIMD_FUNCTION void bfloat16_row(const float* __restrict from, uint16_t* __restrict to,
                                        int n) {
  constexpr int kRun = 32;
  if (n < kRun) return portable::bfloat16_row(from, to, n);
  for (int next = 0; next < n; next += kRun) {
    const ptrdiff_t x = minimum(next, n - kRun);
    prefetch(to + x, kWriteAhead);
    for (ptrdiff_t i = 0; i < kRun; ++i) to[x + i] = bfloat16_bits(from[x + i]);
  }
}

// Like every 8-bit row, this one goes to scratch.
FUSEGEN_SIMD_FUNCTION void quantize_row(const float* from, Quantization q, uint8_t* to, int n) {
  const Floats scale = splat(q.scale), min_steps = splat(q.min_steps()),
               max_steps = splat(q.max_steps());
  for (int x = 0; x < n; x += kBytes) {
    Ints v[4];
    FUSEGEN_SIMD_UNROLL
    for (int i = 0; i < 4; ++i) {
      const Floats steps =
          clamp(divide(load_floats(from + x + i * kFloats), scale), min_steps, max_steps);
      v[i] = bit_and(add32(to_ints(steps), splat32(q.zero_point)), splat32(255));
    }
    store(to + x, to_bytes(v));
  }
}

// index[i][c] moves the bytes of plane c into lane i of the output, and zeroes the others. With
// 32-bit values:
//
//   B0 B1 B2 B3        lane 0  B0 G0 R0 B1
//   G0 G1 G2 G3   ->   lane 1  G1 R1 B2 G2
//   R0 R1 R2 R3        lane 2  R2 B3 G3 R3
template <int Size>
struct InterleaveShuffles {
  uint8_t index[3][3][16] = {};

  constexpr InterleaveShuffles() {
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
FUSEGEN_SIMD_FUNCTION void interleave(Row<const T> from, T* pixels, int n) {
  constexpr int kValues = kBytes / sizeof(T);
  static constexpr InterleaveShuffles<sizeof(T)> kShuffles;
  if (n < kValues) return portable::interleave(from, pixels, n);
  for (int next = 0; next < n; next += kValues) {
    const int x = minimum(next, n - kValues);
    Ints interleaved[3] = {zero(), zero(), zero()};
    FUSEGEN_SIMD_UNROLL
    for (int c = 0; c < 3; ++c) {
      const Ints plane = load(from.plane(c) + x);
      FUSEGEN_SIMD_UNROLL
      for (int i = 0; i < 3; ++i) {
        interleaved[i] =
            bit_or(interleaved[i], shuffle(plane, broadcast_lane(kShuffles.index[i][c])));
      }
    }
    store_by_lane(pixels + 3 * x, interleaved[0], interleaved[1], interleaved[2]);
  }
}

}  // namespace FUSEGEN_ISA
}  // namespace cpu
}  // namespace FUSEGEN_PRIVATE
}  // namespace fusegen
