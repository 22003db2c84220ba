// The first row source, for pixels that are not bytes.
#ifndef FUSEGEN_CPU_DEEP_LOAD_H_
#define FUSEGEN_CPU_DEEP_LOAD_H_

#include "../stages.h"
#include "rows.h"

namespace fusegen {
namespace FUSEGEN_PRIVATE {
namespace cpu {

// uint16 and float32 pixels, and four bands of any depth, cast to float.
template <Color C>
class DeepRows final : public ComputedRows<float> {
 public:
  DeepRows(const DeepLoad<C>& stage, Span columns, const Context& context)
      : ComputedRows(columns.size, Load<C>::kChannels, context),
        stage_(stage),
        left_(columns.begin) {}

  void write(int y, Row<float> to) override {
    if (stage_.source.depth == FUSEGEN_FLOAT32) return cast<float>(y, to);
    if (stage_.source.depth == FUSEGEN_UINT16) return cast<uint16_t>(y, to);
    cast<uint8_t>(y, to);
  }

 private:
  template <class T>
  void cast(int y, Row<float> to) const {
    const Plane& plane = stage_.source.planes[0];
    for (int c = 0; c < channels; ++c) {
      const uint8_t* const from = plane.at(y, left_) + stage_.offset_of(c);
      float* __restrict values = to.plane(c);
      for (ptrdiff_t x = 0, n = width, pixel = plane.pixel_stride; x < n; ++x) {
        values[x] = float_at<T>(from + x * pixel);
      }
    }
  }

  const DeepLoad<C> stage_;
  const int left_;
};

}  // namespace cpu
}  // namespace FUSEGEN_PRIVATE
}  // namespace fusegen

#endif
