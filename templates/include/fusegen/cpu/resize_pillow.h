// Pillow's resize, and torch's of 8-bit images, which has the same taps at a lower precision.
#ifndef FUSEGEN_CPU_RESIZE_PILLOW_H_
#define FUSEGEN_CPU_RESIZE_PILLOW_H_

#include "axis_taps.h"
#include "transposed_pass.h"

namespace fusegen {
namespace FUSEGEN_PRIVATE {
namespace cpu {

template <class Sum>
Sum sum_with([[maybe_unused]] int bits) {
  if constexpr (std::is_same_v<Sum, TorchSum>) return {bits};
  return {};
}

// The taps of output rows. Each is computed when first asked for, since a crop or a thread needs
// only some.
class RowTaps {
 public:
  struct Entry {
    int y;
    TapRange range;
    WeightPair* weights;
  };

  FUSEGEN_NOINLINE static RowTaps& of(const ResizeJob& job, const TapFactory& filter,
                                      const Context& context) {
    const Axis& axis = job.resampling.y;
    const int bits = job.resampling.y_bits;
    const auto key = TableKey<>().with(job.filter, axis, bits);
    return context.table(key, [&](const Context& kept) -> auto& {
      return kept.arena.make<RowTaps>(filter, axis, bits, kept.arena);
    });
  }

  RowTaps(const TapFactory& filter, const Axis& axis, int bits, Arena& arena)
      : taps_(filter.make(axis, bits, arena)),
        weights_(arena.take<int32_t>(filter.limit(axis) + 1)),
        entries_(arena.take<Entry>(minimum(axis.to, kMaxRows))) {
    const size_t pairs = (filter.limit(axis) + 1) / 2, rows = minimum(axis.to, kMaxRows);
    WeightPair* const weights = arena.take<WeightPair>(rows * pairs);
    for (size_t i = 0; i < rows; ++i) entries_[i] = {-1, {}, weights + i * pairs};
  }

  const Entry& operator()(int y) {
    Entry& entry = entries_[y % kMaxRows];
    if (std::exchange(entry.y, y) != y) compute(entry);
    return entry;
  }

 private:
  FUSEGEN_NOINLINE void compute(Entry& entry) {
    entry.range = taps_(entry.y, weights_);
    weights_[entry.range.count] = 0;
    for (int k = 0; k < entry.range.count; k += 2) {
      for (int i = 0; i < 2; ++i) entry.weights[k / 2].set(i, SplitWeight(weights_[k + i]));
    }
  }

  static constexpr int kMaxRows = 2048;
  AxisTaps& taps_;
  int32_t* const weights_;
  Entry* const entries_;
};

// The last results of the horizontal pass. The slots are listed twice over, so that the rows of any
// window are consecutive in the list.
class RowWindow {
 public:
  const ptrdiff_t distance;

  FUSEGEN_NOINLINE RowWindow(int capacity, int width, int channels, const Context& context)
      : distance(channels == 1 ? 0 : Context::pitch_for<uint8_t>(width)),
        mask_(power_of_two_from(capacity) - 1),
        slots_(context.arena.take<uint8_t*>(2 * (mask_ + 1))) {
    for (int i = 0; i <= mask_; ++i) {
      slots_[i] = slots_[i + mask_ + 1] = context.scratch_row<uint8_t>(width, channels).first;
    }
  }

  // For the rows that it lacks, compute(y, slots) fills some from y on and returns how many. One
  // more row than asked for can be read.
  template <class Compute>
  const uint8_t* const* get(TapRange rows, const Compute& compute) {
    if (rows.first < first_ || rows.first > end_) end_ = rows.first;
    first_ = rows.first;
    while (end_ < rows.first + rows.count) end_ += compute(end_, slots_ + (end_ & mask_));
    return slots_ + (rows.first & mask_);
  }

 private:
  const int mask_;
  uint8_t** const slots_;
  int first_ = 0, end_ = 0;
};

// Pillow skips a pass that keeps its size. Its weights would leave the pixels as they are anyway.
template <class Sum>
class PillowRows final : public ComputedRows<uint8_t> {
 public:
  PillowRows(Rows<uint8_t>& source, const ResizeJob& job, const TapFactory& filter,
             const Context& context)
      : ComputedRows(job.columns.size, source.channels, context),
        horizontal_(source, sum_with<Sum>(job.resampling.x_bits)),
        vertical_sum_(sum_with<Sum>(job.resampling.y_bits)),
        taps_(RowTaps::of(job, filter, context)),
        is_transposed_(transposes(context.isa, source, job.resampling.x.scale,
                                  filter.limit(job.resampling.x))),
        window_(filter.limit(job.resampling.y) + (is_transposed_ ? kTransposedRows : 0), width,
                channels, context) {
    const Resampling& r = job.resampling;
    AxisTaps& columns = filter.make(r.x, r.x_bits, context.arena);
    const auto taps_of = [&](int x, int32_t* weights) { return columns(x, weights); };
    const int limit = filter.limit(r.x);
    if (is_transposed_) {
      const Sum sum = sum_with<Sum>(r.x_bits);
      transposed_ = transposed_pass<Sum>(context, source, sum, job, limit, taps_of);
    } else {
      job.prepare(horizontal_, limit, context, taps_of);
    }
  }

  void write(int y, Row<uint8_t> to) override {
    const auto& taps = taps_(y);
    const auto filter = [&](int at, uint8_t* const* rows) {
      if (transposed_) return (*transposed_)(at, rows, window_.distance), kTransposedRows;
      return horizontal_(at, 2, {*rows, window_.distance}), 1;
    };
    const RowPairs pairs = {window_.get(taps.range, filter), window_.distance, taps.weights,
                            (taps.range.count + 1) / 2};
    FUSEGEN_CALL(isa_, vertical_pillow(pairs, vertical_sum_, to, channels, width));
  }

 private:
  HorizontalPass<Sum> horizontal_;
  const Sum vertical_sum_;
  RowTaps& taps_;
  const bool is_transposed_;
  RowWindow window_;
  const RowsPass* transposed_ = nullptr;
};

}  // namespace cpu
}  // namespace FUSEGEN_PRIVATE
}  // namespace fusegen

#endif
