// A horizontal pass over rows of bytes. resize_float.h has the one for floats.
#ifndef FUSEGEN_CPU_HORIZONTAL_PASS_H_
#define FUSEGEN_CPU_HORIZONTAL_PASS_H_

#include "dispatch.h"
#include "resize_job.h"

namespace fusegen {
namespace FUSEGEN_PRIVATE {
namespace cpu {

// From this many source rows to an output row, filtering some of them twice costs less than keeping
// their sums.
constexpr double kMinDirectScale = 1.25;

template <class Sum, class T = uint8_t>
class HorizontalPass {
 public:
  explicit HorizontalPass(Rows<T>& source, Sum sum = {})
      : sum_(sum),
        is_reversed_(source.reversed && std::is_integral_v<typename Sum::Weight>),
        source_(is_reversed_ ? *source.reversed : source) {}

  // Takes the tables from the cache, or fills them. `key` must decide the sum and the other
  // arguments.
  template <class Key, class TapsOf>
  void prepare(const Key& key, Span source, int width, int tap_limit, const Context& context,
               const TapsOf& taps_of) {
    tables_ =
        &context.table(key.with(source_.step, is_reversed_), [&](const Context& kept) -> Tables& {
          allocate(width, tap_limit, kept);
          fill(source, taps_of);
          return *tables_;
        });
  }

  // The two halves of `prepare`, for taps that change within an image.
  void allocate(int width, int tap_limit, const Context& context) {
    tables_ = &context.arena.make<Tables>(sum_, width, tap_limit, source_.step, context);
  }

  // See TapTable::fill.
  template <class TapsOf>
  void fill(Span source, const TapsOf& taps_of) {
    tables_->taps.fill(source, [&](int x, typename Sum::Weight* weights) {
      TapRange range = taps_of(x, weights);
      if (!is_reversed_) return range;
      for (int i = 0, j = range.count - 1; i < j; ++i, --j) std::swap(weights[i], weights[j]);
      return TapRange{source.begin + source.end() - range.first - range.count, range.count};
    });
    tables_->pass.visit([&](auto& pass) { pass.prepare(tables_->taps); });
  }

  // Filters source row y, and prefetches row y + `lookahead`.
  FUSEGEN_NOINLINE void operator()(int y, int lookahead, Row<typename Sum::Result> to) const {
    Row<const T> from = source_.read(y);
    // The passes expect interleaved channels in memory order.
    if (from.distance < 0) from = from.swapped(), to = to.swapped();
    tables_->pass.visit(
        [&](auto& pass) { pass(from, source_.channels, lookahead * source_.stride, to); });
  }

  // Computes a band straight from the source, with rows[i] for its row i. False if the source is
  // not in place there, or if the instruction set has no such loop.
  template <class Blend>
  bool blend(const BlendedRow<Blend>* rows, const Band<float>& to, const LevelScale* scales) const {
    const int count = to.rows.size;
    const Span top = rows[0].rows, bottom = rows[count - 1].rows;
    Row<const T> from = source_.in_place({top.begin, bottom.end() - top.begin});
    if (!from.first) return false;
    const int lookahead = maximum(divide_up(bottom.end() - top.begin, count), 2);
    const bool swaps = from.distance < 0;
    const DirectBand<Blend> band = {rows,
                                    count,
                                    swaps ? from.plane(2) : from.first,
                                    source_.stride,
                                    lookahead,
                                    swaps ? to.top.swapped() : to.top,
                                    to.pitch,
                                    {scales[2 * swaps], scales[1], scales[2 * !swaps]}};
    bool is_done = false;
    tables_->pass.visit([&](auto& pass) { is_done = pass.blend(band); });
    return is_done;
  }

 private:
  struct Tables {
    TapTable<typename Sum::Weight> taps;
    IsaVariant<portable::Horizontal<Sum>, simd::Horizontal<Sum>, avx512::Horizontal<Sum>> pass;

    Tables(Sum sum, int width, int tap_limit, int step, const Context& context)
        : taps(width, tap_limit, context.arena), pass(context, sum, taps, step, context.arena) {}
  };

  const Sum sum_;
  // A sum of integers is the same in any order, so a mirror can go into the taps.
  const bool is_reversed_;
  Rows<T>& source_;
  Tables* tables_ = nullptr;
};

// A resampler that keeps the results of its horizontal pass for the vertical one.
template <class Sum, class Out, class In = uint8_t>
class TwoPassRows : public ComputedRows<Out> {
 protected:
  using Intermediate = typename Sum::Result;

  TwoPassRows(Rows<In>& source, const ResizeJob& job, int cached_rows, const Context& context)
      : ComputedRows<Out>(job.columns.size, source.channels, context),
        job_(job),
        horizontal_(source),
        cache_(cached_rows, job.columns.size, source.channels, context) {}
  ~TwoPassRows() = default;

  // Returns the horizontal pass of source row y, and prefetches row y + `lookahead`.
  Row<const Intermediate> row(int y, int lookahead = 2) {
    y = job_.resampling.y.clamp_index(y);
    return cache_.get(y, [&](Row<Intermediate> to) { horizontal_(y, lookahead, to); });
  }

  const ResizeJob job_;
  HorizontalPass<Sum, In> horizontal_;

 private:
  RowCache<Intermediate> cache_;
};

}  // namespace cpu
}  // namespace FUSEGEN_PRIVATE
}  // namespace fusegen

#endif
