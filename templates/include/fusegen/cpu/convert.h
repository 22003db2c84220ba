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

template <Scaling S, class T>
Rows<float>& normalized_rows(Rows<T>& source, const Norm (&norm)[3], const Context& context) {
  const int last = source.channels - 1;
  if constexpr (S == Scaling::kDivide && std::is_same_v<T, uint8_t>) {
    const ByteDivider each[3] = {
        {context, norm[0]}, {context, norm[last / 2]}, {context, norm[last]}};
    return converted<float>(source, context, [each](int c, const T* from, float* to, int n) {
      each[c].visit([&](const auto& divide) { divide(from, to, n); });
    });
  } else {
    const Norm each[3] = {norm[0], norm[last / 2], norm[last]};
    return converted<float>(source, context,
                            [each, isa = context.isa](int c, const T* from, float* to, int n) {
                              FUSEGEN_CALL(isa, normalize_row<S>(from, each[c], to, n));
                            });
  }
}

inline Rows<float>& float_rows(Rows<float>& source, const Context&) { return source; }

inline Rows<float>& float_rows(Rows<uint8_t>& source, const Context& context) {
  return normalized_rows<Scaling::kMultiply>(source, {{0, 1}, {0, 1}, {0, 1}}, context);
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
