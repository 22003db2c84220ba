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
    const auto use = [&](const auto& gather) { run(gather, to); };
    if constexpr (std::is_same_v<Sum, PairSum>) {
      gather_.with_gray_gather(from, lookahead, use);
    } else {
      gather_.with_gather(from, channels, lookahead, use);
    }
  }

  // Both passes and the normalisation in one loop, from interleaved pixels. Nothing but the output
  // is stored, and reading overlaps with writing. False if the row is too short.
  template <class Blend>
  bool blend(const DirectBand<Blend>& band) const {
    if (width_ < kWords) return false;
    gather_.with_pixel_gather(band.pixels, 0, [&](const auto& gather) { run(gather, band); });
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
  FUSEGEN_SIMD_FUNCTION void run(const Gather& start, const DirectBand<Blend>& band) const {
    const ScaleOp scales[3] = {
        {band.scales[0], kLevelUnit}, {band.scales[1], kLevelUnit}, {band.scales[2], kLevelUnit}};
    const ptrdiff_t width = width_, last = last_start(), stride = band.stride;
    alignas(kBytes) uint16_t levels[3][kLevelRun];
    for (int y = 0; y < band.count; ++y) {
      const BlendedRow<Blend>& row = band.rows[y];
      const RowLevels<Blend> levels_of = {BlendOp<Blend>(row.how), row.rows.size, stride, pairs()};
      Gather gather = start.moved((row.rows.begin - band.rows[0].rows.begin) * stride);
      gather.lookahead = stride * (y + 1 < band.count ? maximum(band.rows[y + 1].rows.begin - row.rows.begin, row.rows.size) : band.lookahead);
      const Row<float> to = band.to + y * band.pitch;
      const Weights* weights = weights_;
      for (ptrdiff_t x = 0; x < width; x += kLevelRun) {
        const ptrdiff_t size = minimum(kLevelRun, width - x);
        for (ptrdiff_t i = 0; i < size; i += kWords, weights += levels_of.pairs, gather.advance()) {
          const Planes<3> group = levels_of(gather, weights);
          FUSEGEN_SIMD_UNROLL
          for (int c = 0; c < 3; ++c) store(levels[c] + i, group.plane[c]);
        }
        for (int c = 0; c < 3; ++c) store_run(to.plane(c), x, x + size, last, levels[c], ScaleOp(scales[c]));
      }
    }
  }

  // Both passes over one group of columns.
  template <class Blend>
  struct RowLevels {
    BlendOp<Blend> blend;
    int rows;
    ptrdiff_t stride;
    int pairs;

    template <class Gather>
    FUSEGEN_SIMD_INLINE Planes<3> operator()(const Gather& gather, const Weights* weights) const {
      Sums<Sum> top[3], next[3];
      sum_group(gather, weights, pairs, top);
      if constexpr (std::is_same_v<Blend, NoBlend>) {
        return {{top[0].sum, top[1].sum, top[2].sum}};
      } else if constexpr (std::is_same_v<Blend, Block>) {
        for (int k = 1; k < rows; ++k) {
          sum_group(gather.moved(k * stride), weights, pairs, next);
          FUSEGEN_SIMD_UNROLL
          for (int c = 0; c < 3; ++c) top[c].sum = running(add16(top[c].sum, next[c].sum));
        }
        return {{blend(top[0].sum), blend(top[1].sum), blend(top[2].sum)}};
      } else {
        sum_group(gather.moved((rows - 1) * stride), weights, pairs, next);
        return {{blend(top[0].sum, next[0].sum), blend(top[1].sum, next[1].sum),
                 blend(top[2].sum, next[2].sum)}};
      }
    }
  };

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
