// Element-wise row sources: casts, normalisation and quantisation.
#ifndef FUSEGEN_CPU_CONVERT_H_
#define FUSEGEN_CPU_CONVERT_H_

#include "crop_pad.h"

namespace fusegen {
namespace {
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

// `norm` has an entry for each channel. Rows of bytes have one channel or three.
template <Scaling S, class T>
Rows<float>& normalized_rows(Rows<T>& source, const Norm* norm, const Context& context) {
  const auto of = [&](int c) { return norm[minimum(c, source.channels - 1)]; };
  if constexpr (S == Scaling::kDivide && std::is_same_v<T, uint8_t>) {
    const ByteDivider each[3] = {{context, of(0)}, {context, of(1)}, {context, of(2)}};
    return converted<float>(source, context, [each](int c, const T* from, float* to, int n) {
      each[c].visit([&](const auto& divide) { divide(from, to, n); });
    });
  } else {
    const Norm each[4] = {of(0), of(1), of(2), of(3)};
    return converted<float>(source, context,
                            [each, isa = context.isa](int c, const T* from, float* to, int n) {
                              FUSEGEN_CALL(isa, normalize_row<S>(from, each[c], to, n));
                            });
  }
}

inline Rows<float>& float_rows(Rows<float>& source, const Context&) { return source; }

inline Rows<float>& float_rows(Rows<uint8_t>& source, const Context& context) {
  const Norm identity[3] = {{0, 1}, {0, 1}, {0, 1}};
  return normalized_rows<Scaling::kMultiply>(source, identity, context);
}

inline Rows<uint16_t>& float16_rows(Rows<float>& source, const Context& context) {
  return converted<uint16_t>(source, context,
                             [isa = context.isa](int, const float* from, uint16_t* to, int n) {
                               FUSEGEN_CALL(isa, float16_row(from, to, n));
                             });
}

inline Rows<uint8_t>& quantized_rows(Rows<float>& source, Quantization quantization,
                                     const Context& context) {
  const Isa isa = context.isa;
  return converted<uint8_t>(source, context, [=](int, const float* from, uint8_t* to, int n) {
    FUSEGEN_CALL(isa, quantize_row(from, quantization, to, n));
  });
}

}  // namespace cpu
}  // namespace
}  // namespace fusegen

#endif
