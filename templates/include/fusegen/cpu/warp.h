// The affine warp. Apart from rounding, a box's matrix is a scale and a shift, so nearly every row
// is separable into a horizontal and a vertical pass. Any other row is computed pixel by pixel.
#ifndef FUSEGEN_CPU_WARP_H_
#define FUSEGEN_CPU_WARP_H_

#include "factories.h"
#include "horizontal_pass.h"

namespace fusegen {
namespace FUSEGEN_PRIVATE {
namespace cpu {

// The columns of the source that some columns of a warp read; at least one.
inline Span warp_source(const WarpJob& warp, Span columns) {
  int low = INT32_MAX, high = INT32_MIN;
  for (const int y : {0, warp.to.height - 1}) {
    for (const int x : {columns.begin, columns.end() - 1}) {
      const int at =
          warp_tap(warp_row(warp.to_source, y).x, warp_column(warp.to_source, x).x).pixel;
      low = minimum(low, at);
      high = maximum(high, at + 1);
    }
  }
  const int last = warp.from.width - 1;
  return {clamped(low, 0, last), clamped(high, 0, last) - clamped(low, 0, last) + 1};
}

class WarpRows final : public ComputedRows<uint8_t> {
 public:
  // `source` has the columns `read`.
  WarpRows(Rows<uint8_t>& source, const WarpJob& warp, Span read, Span columns,
           const Context& context)
      : ComputedRows(columns.size, source.channels, context),
        warp_(warp),
        source_(read),
        terms_(context.arena.take<WarpTerm>(width)),
        outside_(context.arena.take<int16_t>(width)),
        horizontal_(source),
        cache_(2, width, channels, context) {
    horizontal_.allocate(width, 2, context);
    for (int x = 0; x < width; ++x) terms_[x] = warp_column(warp.to_source, columns.begin + x);
  }

  void write(int y, Row<uint8_t> to) override { blend(y, to); }

  bool write_scaled(const Band<float>& to, const LevelScale* scales) override {
    if (write_directly(to, scales)) return true;
    for (int y = to.rows.begin; y < to.rows.end(); ++y) blend(y, ScaledRow{to.row(y), scales});
    return true;
  }

 private:
  // Its rows are empty if the columns read different ones. The terms are monotonic, so only the
  // ends need comparing.
  BlendedRow<WarpBlend> row_taps(WarpTerm term) const {
    const WarpTap tap = warp_tap(term.y, terms_[0].y), last = warp_tap(term.y, terms_[width - 1].y);
    if (tap.pixel != last.pixel || tap.fraction != last.fraction) return {};
    return {{tap.pixel, tap.fraction ? 2 : 1}, WarpBlend::at(tap.fraction)};
  }

  bool write_directly(const Band<float>& to, const LevelScale* scales) {
    if (warp_.to_source.e < kMinDirectScale) return false;
    const int shift = warp_row(warp_.to_source, to.rows.begin).x;
    BlendedRow<WarpBlend> rows[kBandRows];
    for (int i = 0; i < to.rows.size; ++i) {
      const WarpTerm term = warp_row(warp_.to_source, to.rows.begin + i);
      const Span read = (rows[i] = row_taps(term)).rows;
      if (term.x != shift || !read.size || read.begin < 0 || read.end() > warp_.from.height)
        return false;
    }
    if (prepared_for_ != shift) prepare(shift);
    // The border shows at an end of the row or not at all. Black adds nothing to a sum.
    for (const uint8_t fill : warp_.fill.channel) {
      if (fill && (outside_[0] || outside_[width - 1])) return false;
    }
    return horizontal_.blend(rows, to, scales);
  }

  template <class To>
  void blend(int y, const To& to) {
    const WarpTerm term =
        std::exchange(next_row_, y + 1) == y ? next_ : warp_row(warp_.to_source, y);
    next_ = warp_row(warp_.to_source, minimum(y + 1, warp_.to.height - 1));
    const BlendedRow<WarpBlend> taps = row_taps(term);
    if (!taps.rows.size) return write_pixels(term, to);

    if (prepared_for_ != term.x) prepare(term.x);
    const int lookahead = maximum(warp_tap(next_.y, terms_[0].y).pixel - taps.rows.begin, 2);
    const Row<const int16_t> above = row(taps.rows.begin, lookahead);
    const Row<const int16_t> below = row(taps.rows.end() - 1, lookahead);
    FUSEGEN_CALL(isa_, vertical_blend(above, below, taps.how, to, channels, width));
  }

  FUSEGEN_NOINLINE void prepare(int row_term) {
    prepared_for_ = row_term;
    cache_.clear();
    horizontal_.fill(source_, [&](int x, int* weights) {
      const WarpTap tap = warp_tap(row_term, terms_[x].x);
      const int left = warp_.from.contains(0, tap.pixel) ? kWarpUnit - tap.fraction : 0;
      const int right = warp_.from.contains(0, tap.pixel + 1) ? tap.fraction : 0;
      outside_[x] = static_cast<int16_t>(kWarpUnit - left - right);
      // LinearSum drops four bits.
      weights[0] = left << 4;
      weights[1] = right << 4;
      return TapRange{tap.pixel, 2};
    });
  }

  Row<const int16_t> row(int y, int lookahead) {
    y = clamped(y, -1, warp_.from.height);
    return cache_.get(y, [&](Row<int16_t> to) {
      const bool is_inside = warp_.from.contains(y, 0);
      if (is_inside) horizontal_(y, lookahead, to);
      const int16_t* const outside = outside_;
      for (int c = 0, n = width; c < channels; ++c) {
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

  void write_pixels(WarpTerm row_term, const ScaledRow& to) const {
    write_pixels(row_term, buffer_);
    FUSEGEN_CALL(isa_, scale_levels(buffer_.readable(), to, channels, width));
  }

  FUSEGEN_NOINLINE void write_pixels(WarpTerm row_term, Row<uint8_t> to) const {
    const Source source = warp_.source;
    const Color color = warp_.color;
    const bool reads_chroma = color != Color::kGray && source.is_yuv;
    const auto read_pixel = [&](int y, int x) {
      auto pixel = reads_chroma ? source.bgr_from_yuv(y, x) : source.bgr(y, x);
      if (color == Color::kGray) pixel.channel[0] = Loaded<Color::kGray>::from(pixel).channel[0];
      return color == Color::kRgb ? Loaded<Color::kRgb>::from(pixel) : pixel;
    };
    for (int x = 0; x < width; ++x) {
      const auto pixel = warp_pixel(row_term, terms_[x], warp_.from, warp_.fill, read_pixel);
      for (int c = 0; c < channels; ++c) to.plane(c)[x] = pixel.channel[c];
    }
  }

  const WarpJob warp_;
  const Span source_;
  WarpTerm* const terms_;
  int16_t* const outside_;  // how much of each column's weight falls on the border
  HorizontalPass<LinearSum> horizontal_;
  RowCache<int16_t> cache_;
  int prepared_for_ = INT32_MIN;
  // The next row's term, computed early for the prefetch.
  WarpTerm next_ = {};
  int next_row_ = -1;
};

}  // namespace cpu
}  // namespace FUSEGEN_PRIVATE
}  // namespace fusegen

#endif
