// The row sources of library_stages.h.
#ifndef FUSEGEN_CPU_LIBRARY_ROWS_H_
#define FUSEGEN_CPU_LIBRARY_ROWS_H_

#include "../library_stages.h"
#include "convert.h"
#include "plane_reader.h"

namespace fusegen {
namespace {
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
}  // namespace
}  // namespace fusegen

#endif
