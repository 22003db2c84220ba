// Horizontal passes over 8-bit rows: a gather from gather.h, combined with one kind of sum.
// rows.h includes this once for each instruction set.

namespace fusegen {
namespace FUSEGEN_PRIVATE {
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
  Horizontal(Sum sum, const TapTable<typename Sum::Weight>& table, int step, Arena& arena)
      : sum_(sum),
        width_(table.width),
        gather_(table.width, step, arena),
        first_(arena.take<int>(static_cast<size_t>(gather_.groups) * kWords)),
        weights_(
            arena.take<Weights>(static_cast<size_t>(gather_.groups) * ((table.limit + 1) / 2))) {}

  void prepare(const TapTable<typename Sum::Weight>& table) {
    pairs_ = (table.count + 1) / 2;
    const int count = table.count, pairs = this->pairs(), last = width_ - 1;
    for (int group = 0; group < gather_.groups; ++group) {
      const int start = minimum(group * kWords, last_start());
      for (int i = 0; i < kWords; ++i) {
        const int column = minimum(start + i, last);
        const auto* weight = table.weights(column);
        first_[group * kWords + i] = table.first[column];
        Weights* packed = weights_ + static_cast<size_t>(group) * pairs;
        for (int k = 0; k < 2 * pairs; k += 2, ++packed) {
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

  // Both passes and the normalisation, a run of columns at a time, from interleaved pixels. No sum
  // is stored, and reading overlaps with writing. False if the rows are too short.
  template <class Blend>
  FUSEGEN_SIMD_FUNCTION bool blend(const DirectBand<Blend>& band) const {
    if (width_ < kWords) return false;
    alignas(kBytes) uint16_t levels[3][kLevelRun];
    const ScaleOp scales[3] = {
        {band.scales[0], kLevelUnit}, {band.scales[1], kLevelUnit}, {band.scales[2], kLevelUnit}};
    const ptrdiff_t width = width_, last = last_start();
    for (int y = 0; y < band.count; ++y) {
      const Row<float> to = band.to + y * band.pitch;
      for (ptrdiff_t x = 0; x < width; x += kLevelRun) {
        const ptrdiff_t end = minimum(x + kLevelRun, width);
        gather_.with_pixel_gather(
            band.pixels_of(y), band.lookahead_of(y), x / kWords, [&](const auto& gather) {
              run(gather, band.rows[y], band.stride, {int(x), int(end - x)}, levels);
            });
        for (int c = 0; c < 3; ++c)
          store_run(to.plane(c), x, end, last, levels[c], ScaleOp(scales[c]));
      }
    }
    return true;
  }

 private:
  int last_start() const { return maximum(width_ - kWords, 0); }
  int pairs() const { return Sum::kMaxTaps <= 2 ? 1 : pairs_; }

  template <class Gather>
  static FUSEGEN_SIMD_INLINE void add_pair(const Gather& gather,
                                           typename Gather::Registers& registers,
                                           const Weights* weights, int pair,
                                           Sums<Sum> (&sums)[Gather::kChannels]) {
    const Planes<Gather::kChannels> taps = gather(2 * pair, registers);
    FUSEGEN_SIMD_UNROLL
    for (int c = 0; c < Gather::kChannels; ++c) sums[c].add(taps.plane[c], weights[pair]);
  }

  template <class Gather>
  static FUSEGEN_SIMD_INLINE void sum_group(const Gather& gather, const Weights* weights, int pairs,
                                            Sums<Sum> (&sums)[Gather::kChannels]) {
    typename Gather::Registers registers;
    gather.begin(registers);
    const Planes<Gather::kChannels> taps = gather(0, registers);
    FUSEGEN_SIMD_UNROLL
    for (int c = 0; c < Gather::kChannels; ++c) sums[c].start(taps.plane[c], weights[0]);
    // Area has two pairs at ratios from 1 to 3. A loop would spill registers for that one turn.
    int pair = 1;
    if constexpr (std::is_same_v<Sum, FloatSum>) {
      if (pairs == 1) return;
      add_pair(gather, registers, weights, pair++, sums);
    }
    for (; pair < pairs; ++pair) add_pair(gather, registers, weights, pair, sums);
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
      for (int c = 0; c < Gather::kChannels; ++c)
        sums[c].finish(sum, to.plane(c) + minimum(x, last));
    }
  }

  // Both passes over some columns of one row.
  template <class Gather, class Blend>
  FUSEGEN_SIMD_FUNCTION void run(const Gather& start, const BlendedRow<Blend>& row,
                                 ptrdiff_t stride, Span columns,
                                 uint16_t (&levels)[3][kLevelRun]) const {
    Gather gather = start;
    [[maybe_unused]] const BlendOp<Blend> blend(row.how);
    const int count = pairs(), rows = row.rows.size;
    const Weights* weights = weights_ + static_cast<size_t>(columns.begin / kWords) * count;
    FUSEGEN_SIMD_KEEP_LOOP
    for (ptrdiff_t x = 0; x < columns.size; x += kWords, weights += count, gather.advance()) {
      Sums<Sum> top[3], next[3];
      sum_group(gather, weights, count, top);
      if constexpr (std::is_same_v<Blend, Block>) {
        for (int k = 1; k < rows; ++k) {
          sum_group(gather.moved(k * stride), weights, count, next);
          FUSEGEN_SIMD_UNROLL
          for (int c = 0; c < 3; ++c) top[c].sum = running(add16(top[c].sum, next[c].sum));
        }
        FUSEGEN_SIMD_UNROLL
        for (int c = 0; c < 3; ++c) top[c].sum = blend(top[c].sum);
      } else if constexpr (!std::is_same_v<Blend, NoBlend>) {
        sum_group(gather.moved((rows - 1) * stride), weights, count, next);
        FUSEGEN_SIMD_UNROLL
        for (int c = 0; c < 3; ++c) top[c].sum = blend(top[c].sum, next[c].sum);
      }
      FUSEGEN_SIMD_UNROLL
      for (int c = 0; c < 3; ++c) store(levels[c] + x, top[c].sum);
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
}  // namespace FUSEGEN_PRIVATE
}  // namespace fusegen
