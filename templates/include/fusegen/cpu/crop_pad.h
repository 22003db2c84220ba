// Row sources for crops, channel swaps and pads.
#ifndef FUSEGEN_CPU_CROP_PAD_H_
#define FUSEGEN_CPU_CROP_PAD_H_

#include <cstring>

#include "../stages.h"
#include "dispatch.h"

namespace fusegen {
namespace {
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

 private:
  Rows<T>& source_;
  const int top_;
  const bool swaps_;
};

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
    if (!content_ || y < rows_.begin || y >= rows_.end()) return fill(to, this->width);
    const int right = left_ + content_->width;
    if (left_ > 0) fill(to, left_);
    content_->write(y - rows_.begin, to + left_);
    if (right < this->width) fill(to + right, this->width - right);
  }

 private:
  void fill(Row<T> to, int n) const {
    for (int c = 0; c < N; ++c) {
      if constexpr (std::is_same_v<T, float>) {
        FUSEGEN_CALL(this->isa_, fill_row(fill_.channel[c], to.plane(c), n));
      } else {
        std::memset(to.plane(c), fill_.channel[c], n);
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
}  // namespace
}  // namespace fusegen

#endif
