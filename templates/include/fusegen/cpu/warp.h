// The affine warp. Apart from rounding, a box's matrix is a scale and a shift, so nearly every row
// is separable into a horizontal and a vertical pass. Any other row is computed pixel by pixel.
#ifndef FUSEGEN_CPU_WARP_H_
#define FUSEGEN_CPU_WARP_H_

#include "../stages.h"
#include "horizontal_pass.h"

namespace fusegen {
namespace {
namespace cpu {

// The columns of the source that some columns of a warp read; at least one.
template <Color C>
Span warp_source(const Warp<C>& warp, Span columns) {
  int low = INT32_MAX, high = INT32_MIN;
  for (const int y : {0, warp.size.height - 1}) {
    for (const int x : {columns.begin, columns.end() - 1}) {
      const int at =
          warp_tap(warp_row(warp.to_source, y).x, warp_column(warp.to_source, x).x).pixel;
      low = minimum(low, at);
      high = maximum(high, at + 1);
    }
  }
  const int last = warp.in.size.width - 1;
  return {clamped(low, 0, last), clamped(high, 0, last) - clamped(low, 0, last) + 1};
}

template <Color C>
class WarpRows final : public ComputedRows<uint8_t> {
  static constexpr int kChannels = Warp<C>::kChannels;

 public:
  WarpRows(Rows<uint8_t>& source, const Warp<C>& warp, Span columns, const Context& context)
      : ComputedRows(columns.size, kChannels, context),
        warp_(warp),
        source_(warp_source(warp, columns)),
        terms_(context.arena.take<WarpTerm>(width)),
        outside_(context.arena.take<int16_t>(width)),
        horizontal_(source),
        cache_(2, width, kChannels, context) {
    horizontal_.allocate(width, 2, context);
    for (int x = 0; x < width; ++x) terms_[x] = warp_column(warp.to_source, columns.begin + x);
  }

  void write(int y, Row<uint8_t> to) override { blend(y, to); }
  bool write_scaled(int y, ScaledRow to) override { return blend(y, to), true; }

 private:
  template <class To>
  void blend(int y, To to) {
    const WarpTerm term =
        std::exchange(next_row_, y + 1) == y ? next_ : warp_row(warp_.to_source, y);
    next_ = warp_row(warp_.to_source, minimum(y + 1, warp_.size.height - 1));
    // The terms are monotonic, so if both ends read the same source row, every column does.
    const WarpTap tap = warp_tap(term.y, terms_[0].y), last = warp_tap(term.y, terms_[width - 1].y);
    if (tap.pixel != last.pixel || tap.fraction != last.fraction) return write_pixels(term, to);

    if (prepared_for_ != term.x) prepare(term.x);
    const int lookahead = maximum(warp_tap(next_.y, terms_[0].y).pixel - tap.pixel, 2);
    const Span rows = {tap.pixel, tap.fraction ? 2 : 1};
    const WarpBlend how(tap.fraction);
    if constexpr (std::is_same_v<To, ScaledRow>) {
      const bool is_inside = rows.begin >= 0 && rows.end() <= warp_.in.size.height;
      if (is_direct_ && is_inside && horizontal_.blend(rows, lookahead, how, to)) return;
    }
    const Row<const int16_t> above = row(rows.begin, lookahead), below = row(rows.end() - 1, lookahead);
    FUSEGEN_CALL(isa_, vertical_blend(above, below, how, to, kChannels, width));
  }

  void prepare(int row_term) {
    prepared_for_ = row_term;
    cache_.clear();
    horizontal_.fill(source_, [&](int x, int* weights) {
      const WarpTap tap = warp_tap(row_term, terms_[x].x);
      const int left = warp_.in.size.contains(0, tap.pixel) ? kWarpUnit - tap.fraction : 0;
      const int right = warp_.in.size.contains(0, tap.pixel + 1) ? tap.fraction : 0;
      outside_[x] = static_cast<int16_t>(kWarpUnit - left - right);
      // LinearSum drops four bits.
      weights[0] = left << 4;
      weights[1] = right << 4;
      return TapRange{tap.pixel, 2};
    });
    // The terms are monotonic, so the border shows at an end or not at all.
    bool adds_border = false;
    for (const uint8_t fill : warp_.fill.channel) {
      adds_border |= fill && (outside_[0] || outside_[width - 1]);
    }
    is_direct_ = !adds_border && std::fabs(warp_.to_source.e) >= kMinDirectScale;
  }

  Row<const int16_t> row(int y, int lookahead) {
    y = clamped(y, -1, warp_.in.size.height);
    return cache_.get(y, [&](Row<int16_t> to) {
      const bool is_inside = warp_.in.size.contains(y, 0);
      if (is_inside) horizontal_(y, lookahead, to);
      const int16_t* const outside = outside_;
      for (int c = 0, n = width; c < kChannels; ++c) {
        const int fill = warp_.fill.channel[c];
        int16_t* __restrict sum = to.plane(c);
        if (!is_inside) {
          for (int x = 0; x < n; ++x) sum[x] = static_cast<int16_t>(fill * kWarpUnit);
        } else if (fill != 0) {
          for (int x = 0; x < n; ++x) sum[x] = static_cast<int16_t>(sum[x] + fill * outside[x]);
        }
      }
    });
  }

  void write_pixels(WarpTerm row_term, ScaledRow to) const {
    write_pixels(row_term, buffer_);
    FUSEGEN_CALL(isa_, scale_levels(buffer_.readable(), to, kChannels, width));
  }

  void write_pixels(WarpTerm row_term, Row<uint8_t> to) const {
    const Source source = warp_.in.source;
    const bool reads_chroma = warp_.in.reads_chroma();
    const auto read_pixel = [&](int y, int x) {
      return Loaded<C>::from(reads_chroma ? source.bgr_from_yuv(y, x) : source.bgr(y, x));
    };
    for (int x = 0; x < width; ++x) {
      const auto pixel = warp_pixel(row_term, terms_[x], warp_.in.size, warp_.fill, read_pixel);
      for (int c = 0; c < kChannels; ++c) to.plane(c)[x] = pixel.channel[c];
    }
  }

  const Warp<C> warp_;
  const Span source_;
  WarpTerm* const terms_;
  int16_t* const outside_;  // how much of each column's weight falls on the border
  HorizontalPass<LinearSum> horizontal_;
  RowCache<int16_t> cache_;
  int prepared_for_ = INT32_MIN;
  bool is_direct_ = false;
  // The next row's term, computed early for the prefetch.
  WarpTerm next_ = {};
  int next_row_ = -1;
};

}  // namespace cpu
}  // namespace
}  // namespace fusegen

#endif
