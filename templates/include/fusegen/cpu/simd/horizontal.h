// Horizontal passes over 8-bit rows: a gather from gather.h, combined with one kind of sum.
// rows.h includes this once for each instruction set.

namespace fusegen {
namespace {
namespace cpu {
namespace FUSEGEN_ISA {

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

// A TapTable, laid out for vectors. The last group of columns overlaps the one before it.
template <class Sum>
class Horizontal {
  using Weights = typename Sums<Sum>::Weights;
  using Result = typename Sum::Result;

 public:
  Horizontal(const TapTable<Sum>& table, int step, Arena& arena)
      : sum_(table.sum),
        width_(table.width),
        gather_(table.width, step, arena),
        first_(arena.take<int>(static_cast<size_t>(gather_.groups) * kWords)),
        weights_(
            arena.take<Weights>(static_cast<size_t>(gather_.groups) * ((table.limit + 1) / 2))) {}

  void prepare(const TapTable<Sum>& table) {
    const int count = table.count, pairs = pairs_ = (count + 1) / 2, last = width_ - 1;
    for (int group = 0; group < gather_.groups; ++group) {
      const int start = minimum(group * kWords, last_start());
      for (int i = 0; i < kWords; ++i) {
        const int column = minimum(start + i, last);
        const auto* weight = table.weights(column);
        first_[group * kWords + i] = table.first[column];
        Weights* packed = weights_ + static_cast<size_t>(group) * pairs;
        for (int k = 0; k < count; k += 2, ++packed) {
          packed->set(i, 0, weight[k]);
          packed->set(i, 1, k + 1 < count ? weight[k + 1] : 0);
        }
      }
    }
    gather_.prepare(first_, pairs_);
  }

  void operator()(Row<const uint8_t> from, int channels, ptrdiff_t lookahead,
                  Row<Result> to) const {
    gather_.with_gather(from, channels, lookahead, [&](const auto& gather) { run(gather, to); });
  }

  // Both passes and the normalisation in one loop, from interleaved pixels. Nothing but the output
  // is stored, and reading overlaps with writing. False if the row is too short.
  template <class Blend>
  bool blend(SourceRows rows, const Blend& how, ScaledRow to) const {
    if (width_ < kWords) return false;
    gather_.with_pixel_gather(rows.first, rows.lookahead,
                              [&](const auto& gather) { run(gather, rows.stride, how, to); });
    return true;
  }

 private:
  int last_start() const { return maximum(width_ - kWords, 0); }
  int pairs() const { return Sums<Sum>::kHasOnePair ? 1 : pairs_; }

  template <class Gather>
  static FUSEGEN_SIMD_INLINE void sum_group(const Gather& gather, const Weights* weights, int pairs,
                                            Sums<Sum> (&sums)[Gather::kChannels]) {
    typename Gather::Registers registers;
    gather.begin(registers);
    Planes<Gather::kChannels> taps = gather(0, registers);
    FUSEGEN_SIMD_UNROLL
    for (int c = 0; c < Gather::kChannels; ++c) sums[c].start(taps.plane[c], weights[0]);
    for (int pair = 1; pair < pairs; ++pair) {
      taps = gather(2 * pair, registers);
      FUSEGEN_SIMD_UNROLL
      for (int c = 0; c < Gather::kChannels; ++c) sums[c].add(taps.plane[c], weights[pair]);
    }
  }

  template <class Gather>
  FUSEGEN_SIMD_FUNCTION void run(const Gather& start, Row<Result> to) const {
    Gather gather = start;
    const Sum sum = sum_;
    const int count = pairs();
    const ptrdiff_t width = width_, last = last_start();
    const Weights* weights = weights_;
    for (ptrdiff_t x = 0; x < width; x += kWords, weights += count, gather.advance()) {
      Sums<Sum> sums[Gather::kChannels];
      sum_group(gather, weights, count, sums);
      FUSEGEN_SIMD_UNROLL
      for (int c = 0; c < Gather::kChannels; ++c) sums[c].finish(sum, to.plane(c) + minimum(x, last));
    }
  }

  template <class Gather, class Blend>
  FUSEGEN_SIMD_FUNCTION void run(const Gather& start, ptrdiff_t stride, Blend how,
                                 ScaledRow row) const {
    Gather gather = start;
    [[maybe_unused]] const BlendOp<Blend> op(how);
    const Row<float> to = *row.row;
    const ScaleOp scales[3] = {ScaleOp(row.scales[0]), ScaleOp(row.scales[1]), ScaleOp(row.scales[2])};
    const int count = pairs();
    const ptrdiff_t width = width_, last = last_start();
    const Weights* weights = weights_;
    for (ptrdiff_t x = 0; x < width; x += kWords, weights += count, gather.advance()) {
      Sums<Sum> top[3], next[3];
      sum_group(gather, weights, count, top);
      if constexpr (std::is_same_v<Blend, Block>) {
        for (int k = 1; k < how.height; ++k) {
          sum_group(gather.moved(k * stride), weights, count, next);
          FUSEGEN_SIMD_UNROLL
          for (int c = 0; c < 3; ++c) top[c].sum = add16(top[c].sum, next[c].sum);
        }
        FUSEGEN_SIMD_UNROLL
        for (int c = 0; c < 3; ++c) top[c].sum = op(top[c].sum);
      } else if constexpr (!std::is_same_v<Blend, NoBlend>) {
        sum_group(gather.moved(stride), weights, count, next);
        FUSEGEN_SIMD_UNROLL
        for (int c = 0; c < 3; ++c) top[c].sum = op(top[c].sum, next[c].sum);
      }
      FUSEGEN_SIMD_UNROLL
      for (int c = 0; c < 3; ++c) store_scaled(to.plane(c) + minimum(x, last), top[c].sum, scales[c]);
    }
  }

  const Sum sum_;
  const int width_;
  GatherTable gather_;
  int* const first_;
  Weights* const weights_;
  int pairs_ = 1;
};

}  // namespace FUSEGEN_ISA
}  // namespace cpu
}  // namespace
}  // namespace fusegen
