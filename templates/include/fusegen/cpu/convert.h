// Pointwise row sources in plain C++.
#ifndef FUSEGEN_CPU_CONVERT_H_
#define FUSEGEN_CPU_CONVERT_H_

#include "../pointwise.h"
#include "crop_pad.h"

namespace fusegen {
namespace FUSEGEN_PRIVATE {
namespace cpu {

// `convert(channel, from, to, n)` does one plane.
template <class From, class To, class Convert>
class ConvertedRows final : public ComputedRows<To> {
 public:
  ConvertedRows(Rows<From>& source, Convert convert, const Context& context)
      : ComputedRows<To>(source.width, source.channels, context),
        source_(planar(source, context)),
        convert_(convert) {}

  void write(int y, Row<To> to) override {
    const Row<const From> from = source_.read(y);
    for (int c = 0; c < this->channels; ++c) convert_(c, from.plane(c), to.plane(c), this->width);
  }

 private:
  Rows<From>& source_;
  const Convert convert_;
};

template <class To, class From, class Convert>
Rows<To>& converted(Rows<From>& source, const Context& context, Convert convert) {
  return context.arena.make<ConvertedRows<From, To, Convert>>(source, convert, context);
}

template <Luma Rule, class T>
class LumaRows final : public ComputedRows<T> {
 public:
  LumaRows(Rows<T>& rgb, int row_channels, const Context& context)
      : ComputedRows<T>(rgb.width, row_channels, context), rgb_(planar(rgb, context)) {}

  void write(int y, Row<T> to) override {
    const Row<const T> from = rgb_.read(y);
    const T *const r = from.plane(0), *const g = from.plane(1), *const b = from.plane(2);
    T* __restrict const gray = to.first;
    for (int x = 0, n = this->width; x < n; ++x)
      gray[x] = luma_of<Rule>(Pixel<T, 3>{{r[x], g[x], b[x]}});
    for (int c = 1; c < this->channels; ++c)
      std::memcpy(to.plane(c), gray, this->width * sizeof(T));
  }

 private:
  Rows<T>& rgb_;
};

}  // namespace cpu
}  // namespace FUSEGEN_PRIVATE
}  // namespace fusegen

#endif
