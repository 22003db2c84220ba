// The row source of ../alpha.h.
#ifndef FUSEGEN_CPU_ALPHA_H_
#define FUSEGEN_CPU_ALPHA_H_

#include "../alpha.h"
#include "crop_pad.h"
#include "plane_reader.h"

namespace fusegen {
namespace FUSEGEN_PRIVATE {
namespace cpu {

class OverWhiteRows final : public ComputedRows<uint8_t> {
 public:
  OverWhiteRows(Rows<uint8_t>& color, const Source& source, Size size, Span columns,
                const Context& context)
      : ComputedRows(columns.size, color.channels, context),
        color_(planar(color, context)),
        alpha_(source.planes[0].offset_by(source.channel_offset(3)), size, columns, context) {}

  void write(int y, Row<uint8_t> to) override {
    const Row<const uint8_t> from = color_.read(y);
    const uint8_t* const alpha = alpha_.read(y);
    for (int c = 0; c < channels; ++c) blend(from.plane(c), alpha, to.plane(c), width);
  }

 private:
  // Runs of a constant length, which compilers vectorise. They overrun into the slack.
  static void blend(const uint8_t* levels, const uint8_t* alpha, uint8_t* __restrict to, int n) {
    for (ptrdiff_t x = 0; x < n; x += 32) {
      for (ptrdiff_t i = 0; i < 32; ++i) to[x + i] = level_over_white(levels[x + i], alpha[x + i]);
    }
  }

  Rows<uint8_t>& color_;
  const ChannelReader alpha_;
};

}  // namespace cpu
}  // namespace FUSEGEN_PRIVATE
}  // namespace fusegen

#endif
