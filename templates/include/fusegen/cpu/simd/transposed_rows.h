// The loop of ../transposed_pass.h, which includes this after each instruction set's Transposed.
// That has:
//
//   Group, Weights                    kPixels pixels of each row, and a column's weights for them
//   pixel_order(step)                 a shuffle for from_pixels
//   from_pixels(.., to), from_planes  transpose the next kInterleavedGroups or kPlanarGroups
//   sum_column(.., levels)            one column of each row, for each channel
//   store_columns(levels, c, rows, x) transposes 16 columns of a channel back into their rows

namespace fusegen {
namespace FUSEGEN_PRIVATE {
namespace cpu {
namespace FUSEGEN_ISA {

template <class Sum>
class TransposedPass final : public RowsPass {
  using Ops = Transposed<Sum>;
  using Group = typename Ops::Group;
  using Taps = GroupTaps<typename Ops::Weights, Ops::kPixels>;

 public:
  // The source has three channels.
  template <class TapsOf>
  TransposedPass(const Context& context, Rows<uint8_t>& source, Sum sum, const ResizeJob& job,
                 int tap_limit, const TapsOf& taps_of)
      : source_(source),
        sum_(sum),
        width_(job.columns.size),
        height_(job.resampling.y.from),
        taps_(context.table(job.key(),
                            [&](const Context& kept) -> auto& {
                              return kept.arena.make<Taps>(job, tap_limit, context.arena,
                                                           kept.arena, taps_of);
                            })),
        capacity_(tap_limit / Ops::kPixels + 2 + kSpareGroups),
        groups_(context.arena.take<Group>(capacity_)),
        pitch_(Context::pitch_for<uint8_t>(source.width)),
        planes_(context.arena.take<uint8_t>(3 * pitch_ * kRows)) {}

  void operator()(int y, uint8_t* const* to, ptrdiff_t distance) const override {
    const int rows = minimum(kRows, height_ - y);
    Row<const uint8_t> from = {};
    if (rows == kRows) from = source_.in_place({y, kRows});
    if (from.first) {
      // Interleaved channels are taken in memory order.
      const bool swaps = from.distance < 0;
      const Target target = {to, swaps ? 2 * distance : 0, swaps ? -distance : distance};
      return run(true, swaps ? from.plane(2) : from.first, source_.stride, target);
    }
    for (int i = 0; i < rows; ++i) source_.write(y + i, {planes_ + 3 * pitch_ * i, pitch_});
    run(false, planes_, 3 * pitch_, {to, 0, distance});
  }

 private:
  static constexpr int kRows = kTransposedRows;
  // Room past one column's groups, so that they are seldom moved back to the buffer's start.
  static constexpr int kSpareGroups = 64;

  struct Target {
    uint8_t* const* rows;
    ptrdiff_t first, distance;
  };

  FUSEGEN_SIMD_FUNCTION void run(bool is_interleaved, const uint8_t* rows, ptrdiff_t stride,
                                 const Target to) const {
    const int step = source_.step, count = taps_.count, width = width_, capacity = capacity_,
              last = (source_.width - 1) / Ops::kPixels;
    const Ints order = Ops::pixel_order(step);
    const int* const firsts = taps_.first;
    const auto* weights = taps_.weights;
    Group* const groups = groups_;
    const Sum sum = sum_;
    Ints levels[kRows][3] = {};
    // The next band of rows is fetched meanwhile, in the order of memory.
    constexpr int kFetched = Ops::kInterleavedGroups * Ops::kPixels * kRows;
    const ptrdiff_t row_bytes = source_.width * step;
    ptrdiff_t next_row = kRows * stride, ahead = 0;
    // `groups` holds those from `base` up to `end`.
    for (int x = 0, base = 0, end = 0; x < width; ++x, weights += count) {
      const int first = firsts[x];
      if (first + count + Ops::kPlanarGroups - base > capacity) {
        end = maximum(end, first);
        std::memmove(groups, groups + minimum(first - base, capacity - 1),
                     (end - first) * sizeof(Group));
        base = first;
      }
      // Groups past the row's end have no weight.
      while (end < first + count && end <= last) {
        const ptrdiff_t column = ptrdiff_t{end} * Ops::kPixels;
        if (!is_interleaved) {
          Ops::from_planes(rows + column, pitch_, stride, groups + (end - base));
          end += Ops::kPlanarGroups;
          continue;
        }
        Ops::from_pixels(rows + column * step, stride, order, groups + (end - base));
        end += Ops::kInterleavedGroups;
        FUSEGEN_SIMD_UNROLL
        for (int i = 0; i < kFetched; i += 64) {
          FUSEGEN_SIMD_UNROLL
          for (int k = 0; k < 4; ++k)
            if (k < 3 || step == 4) prefetch(rows, next_row + ahead + i * step + 64 * k);
        }
        ahead += kFetched * step;
        if (ahead >= row_bytes) ahead = 0, next_row += stride;
      }
      Ops::sum_column(groups + (first - base), weights, count, sum, levels[x % kRows]);
      if (x % kRows != kRows - 1 && x != width - 1) continue;
      FUSEGEN_SIMD_KEEP_LOOP
      for (int c = 0; c < 3; ++c)
        Ops::store_columns(levels, c, to.rows, to.first + c * to.distance + x - x % kRows);
    }
  }

  Rows<uint8_t>& source_;
  const Sum sum_;
  const int width_, height_;
  const Taps& taps_;
  const int capacity_;
  Group* const groups_;
  const ptrdiff_t pitch_;
  uint8_t* const planes_;  // for rows that are not in place
};

}  // namespace FUSEGEN_ISA
}  // namespace cpu
}  // namespace FUSEGEN_PRIVATE
}  // namespace fusegen
