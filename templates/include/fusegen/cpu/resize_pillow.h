// Pillow's resize, and torch's of 8-bit images, which has the same taps at a lower precision.
#ifndef FUSEGEN_CPU_RESIZE_PILLOW_H_
#define FUSEGEN_CPU_RESIZE_PILLOW_H_

#include "../pillow_taps.h"
#include "transposed_pass.h"

namespace fusegen {
namespace FUSEGEN_PRIVATE {
namespace cpu {

template <Filter F>
using SumOf = std::conditional_t<is_torch_8_bit(F), TorchSum, PillowSum>;

template <Filter F>
SumOf<F> sum_with([[maybe_unused]] int bits) {
  if constexpr (is_torch_8_bit(F)) return {bits};
  return {};
}

// The taps of an axis, with weights of `bits` fraction bits. It is quickest in order.
template <Filter F>
class AxisTaps {
 public:
  const int limit;

  AxisTaps(const Axis& axis, int bits, Arena& arena)
      : limit(pillow_tap_limit<F>(axis)),
        axis_(axis),
        bits_(bits),
        taps_(axis, 0, bits),
        raw_(arena.take<double>(limit)) {}

  TapRange operator()(int i, int32_t* weights) {
    if (std::exchange(next_, i + 1) != i) taps_ = PillowTaps<F>(axis_, i, bits_);
    const TapRange range = taps_.next(weights, raw_);
    for (int k = 0; is_torch_8_bit(F) && k < range.count; ++k) weights[k] >>= kFixedBits - bits_;
    return range;
  }

 private:
  const Axis axis_;
  const int bits_;
  PillowTaps<F> taps_;
  int next_ = 0;
  double* const raw_;
};

// The taps of output rows. Each is computed when first asked for, since a crop or a thread needs
// only some.
template <Filter F>
class RowTaps {
 public:
  struct Entry {
    int y;
    TapRange range;
    WeightPair* weights;
  };

  RowTaps(const Axis& axis, int bits, Arena& arena)
      : taps_(axis, bits, arena),
        weights_(arena.take<int32_t>(taps_.limit + 1)),
        entries_(arena.take<Entry>(minimum(axis.to, kMaxRows))) {
    const size_t pairs = (taps_.limit + 1) / 2, rows = minimum(axis.to, kMaxRows);
    WeightPair* const weights = arena.take<WeightPair>(rows * pairs);
    for (size_t i = 0; i < rows; ++i) entries_[i] = {-1, {}, weights + i * pairs};
  }

  const Entry& operator()(int y) {
    Entry& entry = entries_[y % kMaxRows];
    if (std::exchange(entry.y, y) == y) return entry;
    entry.range = taps_(y, weights_);
    weights_[entry.range.count] = 0;
    for (int k = 0; k < entry.range.count; k += 2) {
      for (int i = 0; i < 2; ++i) entry.weights[k / 2].set(i, SplitWeight(weights_[k + i]));
    }
    return entry;
  }

 private:
  static constexpr int kMaxRows = 2048;
  AxisTaps<F> taps_;
  int32_t* const weights_;
  Entry* const entries_;
};

// The last results of the horizontal pass. The slots are listed twice over, so that the rows of any
// window are consecutive in the list.
class RowWindow {
 public:
  const ptrdiff_t distance;

  RowWindow(int capacity, int width, int channels, const Context& context)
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
template <Filter F>
class PillowRows final : public ComputedRows<uint8_t> {
 public:
  PillowRows(Rows<uint8_t>& source, const ResizeJob& job, const Context& context)
      : ComputedRows(job.columns.size, source.channels, context),
        horizontal_(source, sum_with<F>(job.resampling.x_bits)),
        vertical_sum_(sum_with<F>(job.resampling.y_bits)),
        taps_(row_taps(job.resampling.y, job.resampling.y_bits, context)),
        window_(pillow_tap_limit<F>(job.resampling.y) +
                    (is_transposed(source, job.resampling.x, context) ? kTransposedRows : 0),
                width, channels, context) {
    AxisTaps<F> columns(job.resampling.x, job.resampling.x_bits, context.arena);
    const auto taps_of = [&](int x, int32_t* weights) { return columns(x, weights); };
    if (is_transposed(source, job.resampling.x, context)) {
      const SumOf<F> sum = sum_with<F>(job.resampling.x_bits);
      transposed_ = transposed_pass<SumOf<F>>(context, source, sum, job, columns.limit, taps_of);
    } else {
      job.prepare(horizontal_, columns.limit, context, taps_of);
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
  static bool is_transposed(const Rows<uint8_t>& source, const Axis& x, const Context& context) {
    return transposes(context.isa, source, x.scale, pillow_tap_limit<F>(x));
  }

  static RowTaps<F>& row_taps(const Axis& axis, int bits, const Context& context) {
    return context.table(TableKey<>().with(axis, bits), [&](const Context& kept) -> auto& {
      return kept.arena.make<RowTaps<F>>(axis, bits, kept.arena);
    });
  }

  HorizontalPass<SumOf<F>> horizontal_;
  const SumOf<F> vertical_sum_;
  RowTaps<F>& taps_;
  RowWindow window_;
  const RowsPass* transposed_ = nullptr;
};

}  // namespace cpu
}  // namespace FUSEGEN_PRIVATE
}  // namespace fusegen

#endif
