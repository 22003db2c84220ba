// Row sources that move pixels and keep their values: crops, channel swaps, flips and pads.
#ifndef FUSEGEN_CPU_CROP_PAD_H_
#define FUSEGEN_CPU_CROP_PAD_H_

#include <cstring>

#include "factories.h"

namespace fusegen {
namespace FUSEGEN_PRIVATE {
namespace cpu {

// A crop or a channel swap. Cropped columns are never requested, so only the top offset is left.
template <class T>
class View final : public Rows<T> {
 public:
  View(Rows<T>& source, int top, bool swaps)
      : Rows<T>(source.width, source.channels, source.step),
        source_(source),
        top_(top),
        swaps_(swaps) {
    this->stride = source.stride;
  }

  Row<const T> read(int y) override {
    const Row<const T> row = source_.read(y + top_);
    return swaps_ ? row.swapped() : row;
  }

  Row<const T> in_place(Span rows) const override {
    const Row<const T> row = source_.in_place({rows.begin + top_, rows.size});
    return swaps_ ? row.swapped() : row;
  }

  void write(int y, Row<T> to) override { source_.write(y + top_, swaps_ ? to.swapped() : to); }

  void write_band(const Band<T>& to) override {
    const Span rows = {to.rows.begin + top_, to.rows.size};
    source_.write_band({rows, swaps_ ? to.top.swapped() : to.top, to.pitch});
  }

  Rows<T>* picked(const ResizeJob& job, const Context& context) override {
    Rows<T>* const rows = source_.picked(job, context);
    return rows ? &context.arena.make<View>(*rows, top_, swaps_) : nullptr;
  }

 private:
  Rows<T>& source_;
  const int top_;
  const bool swaps_;
};

template <class T>
Rows<T>& viewed(Rows<T>& rows, int top, bool swaps, const Context& context) {
  if (top == 0 && !swaps) return rows;
  Rows<T>& view = context.arena.make<View<T>>(rows, top, swaps);
  if (rows.reversed) view.reversed = &context.arena.make<View<T>>(*rows.reversed, top, swaps);
  return view;
}

template <class T>
class PlanarRows final : public ComputedRows<T> {
 public:
  PlanarRows(Rows<T>& source, const Context& context)
      : ComputedRows<T>(source.width, source.channels, context), source_(source) {}

  void write(int y, Row<T> to) override { source_.write(y, to); }

 private:
  Rows<T>& source_;
};

// Returns the rows with one plane for each channel, deinterleaving them if needed.
template <class T>
Rows<T>& planar(Rows<T>& rows, const Context& context) {
  return rows.step == 1 ? rows : context.arena.make<PlanarRows<T>>(rows, context);
}

class MirroredFloats final : public ComputedRows<float> {
 public:
  MirroredFloats(Rows<float>& source, const Context& context)
      : ComputedRows(source.width, source.channels, context), source_(source) {}

  void write(int y, Row<float> to) override {
    const Row<const float> from = source_.read(y);
    for (int c = 0; c < channels; ++c) {
      for (int x = 0; x < width; ++x) to.plane(c)[x] = from.plane(c)[width - 1 - x];
    }
  }

 private:
  Rows<float>& source_;
};

inline Rows<float>& mirrored_rows(Rows<float>& source, const Context& context) {
  return context.arena.make<MirroredFloats>(source, context);
}

template <class T, int N>
class ConstantPadRows final : public ComputedRows<T> {
 public:
  // `content` starts at column `left` of these rows. It is null if none of it shows.
  ConstantPadRows(Rows<T>* content, int left, Span rows, int row_width, Pixel<T, N> fill,
                  const Context& context)
      : ComputedRows<T>(row_width, N, context),
        content_(content),
        left_(left),
        rows_(rows),
        fill_(fill) {}

  void write(int y, Row<T> to) override {
    if (!content_ || y < rows_.begin || y >= rows_.end())
      return fill({{y, 1}, to, 0}, 0, this->width);
    content_->write(y - rows_.begin, to + left_);
    fill_sides({{y, 1}, to, 0});
  }

  void write_band(const Band<T>& to) override {
    const Band<T> inner = to.within(rows_.begin, content_ ? rows_.end() : rows_.begin);
    fill(to.within(0, inner.rows.begin), 0, this->width);
    // The sides follow the content closely, while the lines that they share are in the cache.
    for (int top = inner.rows.begin; top < inner.rows.end(); top += kBandRows) {
      const Band<T> band = inner.within(top, top + kBandRows);
      content_->write_band({{top - rows_.begin, band.rows.size}, band.top + left_, band.pitch});
      fill_sides(band);
    }
    fill(to.within(inner.rows.end(), INT32_MAX), 0, this->width);
  }

 private:
  // After the content, which may overrun.
  void fill_sides(const Band<T>& to) const {
    fill(to, 0, left_);
    fill(to, left_ + content_->width, this->width);
  }

  FUSEGEN_NOINLINE void fill(const Band<T>& to, int begin, int end) const {
    if (begin == end) return;
    const bool is_one_run = to.pitch == end - begin;
    const int runs = is_one_run ? minimum(to.rows.size, 1) : to.rows.size;
    const size_t length = size_t(end - begin) * (is_one_run ? to.rows.size : 1);
    for (int c = 0; c < N; ++c) {
      T* const first = to.top.plane(c) + begin;
      if constexpr (std::is_same_v<T, float>) {
        fill_floats(this->isa_, fill_.channel[c], first, to.pitch, runs, length);
      } else {
        for (int i = 0; i < runs; ++i) std::memset(first + i * to.pitch, fill_.channel[c], length);
      }
    }
  }

  Rows<T>* const content_;
  const int left_;
  const Span rows_;
  const Pixel<T, N> fill_;
};

// Edge, reflect and symmetric borders. `content` must have all of its columns.
template <class T>
class RepeatingPadRows final : public ComputedRows<T> {
 public:
  RepeatingPadRows(Rows<T>& content, Border border, int left, Span rows, int row_width,
                   const Context& context)
      : ComputedRows<T>(row_width, content.channels, context),
        content_(planar(content, context)),
        border_(border),
        left_(left),
        rows_(rows) {}

  void write(int y, Row<T> to) override {
    const Row<const T> from = content_.read(border_pixel(border_, y - rows_.begin, rows_.size));
    const int begin = clamped(left_, 0, this->width);
    const int end = clamped(left_ + content_.width, 0, this->width);
    for (int c = 0; c < this->channels; ++c) {
      const auto repeat = [&](int x) {
        to.plane(c)[x] = from.plane(c)[border_pixel(border_, x - left_, content_.width)];
      };
      for (int x = 0; x < begin; ++x) repeat(x);
      if (begin < end) {
        std::memcpy(to.plane(c) + begin, from.plane(c) + (begin - left_),
                    (end - begin) * sizeof(T));
      }
      for (int x = end; x < this->width; ++x) repeat(x);
    }
  }

 private:
  Rows<T>& content_;
  const Border border_;
  const int left_;
  const Span rows_;
};

}  // namespace cpu
}  // namespace FUSEGEN_PRIVATE
}  // namespace fusegen

#endif
