// The row source of ../scipy_warp.h.
#ifndef FUSEGEN_CPU_SCIPY_WARP_H_
#define FUSEGEN_CPU_SCIPY_WARP_H_

#include "../scipy_warp.h"
#include "rows.h"

namespace fusegen {
namespace FUSEGEN_PRIVATE {
namespace cpu {

template <class In>
class ScipyWarpRows final : public ComputedRows<uint8_t> {
 public:
  // `source` has whole rows.
  ScipyWarpRows(Rows<uint8_t>& source, const ScipyWarp<In>& warp, Span columns,
                const Context& context)
      : ComputedRows(columns.size, source.channels, context),
        source_(source),
        map_(warp.to_source),
        height_(warp.in.size.height),
        columns_(context.arena.take<ScipyTaps>(width)),
        cache_(2, source.width, channels, context) {
    for (int x = 0; x < width; ++x) {
      columns_[x] = scipy_taps(columns.begin + x, map_.a, map_.c, source.width);
    }
  }

  void write(int y, Row<uint8_t> to) override {
    const ScipyTaps taps = scipy_taps(y, map_.e, map_.f, height_);
    const Row<const uint8_t> rows[2] = {row(taps.pixel[0]), row(taps.pixel[1])};
    for (int c = 0; c < channels; ++c) {
      for (int x = 0; x < width; ++x) {
        const ScipyTaps& column = columns_[x];
        to.plane(c)[x] = scipy_blend(
            taps, column, [&](int j, int k) { return rows[j].plane(c)[column.pixel[k]]; });
      }
    }
  }

 private:
  Row<const uint8_t> row(int y) {
    return cache_.get(y, [&](Row<uint8_t> to) { source_.write(y, to); });
  }

  Rows<uint8_t>& source_;
  const Affine map_;
  const int height_;
  ScipyTaps* const columns_;
  RowCache<uint8_t> cache_;
};

}  // namespace cpu
}  // namespace FUSEGEN_PRIVATE
}  // namespace fusegen

#endif
