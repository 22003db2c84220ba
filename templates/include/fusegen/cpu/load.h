// The first row source: the caller's image, in place wherever its format allows.
#ifndef FUSEGEN_CPU_LOAD_H_
#define FUSEGEN_CPU_LOAD_H_

#include <cstdlib>
#include <cstring>

#include "plane_reader.h"

namespace fusegen {
namespace FUSEGEN_PRIVATE {
namespace cpu {

// Pixels of three adjacent channels, 3 or 4 bytes apart.
class InterleavedRows final : public Rows<uint8_t> {
 public:
  static bool can_read(const Source& source) {
    const ptrdiff_t pixel = source.planes[0].pixel_stride;
    return source.is_rgb && std::abs(source.channel_stride) == 1 && (pixel == 3 || pixel == 4);
  }

  InterleavedRows(const Source& source, Size size, Span columns, const Context& context)
      : Rows(columns.size, 3, static_cast<int>(source.planes[0].pixel_stride)),
        is_red_lowest_(source.channel_stride < 0),
        isa_(context.isa),
        plane_(source.planes[0].offset_by(is_red_lowest_ ? -2 : 0), size, columns, 3, context) {
    stride = source.planes[0].row_stride;
  }

  Row<const uint8_t> read(int y) override {
    const Row<const uint8_t> row = {plane_.row(y), 1};
    return is_red_lowest_ ? row.swapped() : row;
  }

  Row<const uint8_t> in_place(Span rows) const override {
    if (!plane_.has_slack(rows.begin) || !plane_.has_slack(rows.end() - 1)) return {};
    const Row<const uint8_t> row = {plane_.row(rows.begin), 1};
    return is_red_lowest_ ? row.swapped() : row;
  }

  void write(int y, Row<uint8_t> to) override {
    deinterleave_row(isa_, plane_.row(y), step, is_red_lowest_ ? to.swapped() : to, width);
  }

 private:
  const bool is_red_lowest_;
  const Isa isa_;
  const PlaneReader plane_;
};

// Channels with any other strides, such as the planes of a CHW image; or gray or luma, as one
// channel or as three equal ones.
class ChannelRows final : public Rows<uint8_t> {
 public:
  ChannelRows(const Source& source, Size size, Span columns, int row_channels,
              const Context& context)
      : Rows(columns.size, row_channels, 1),
        channel_stride_(source.is_rgb ? source.channel_stride : 0),
        reader_(source.planes[0], size, columns, context),
        gathered_(context.scratch_row<uint8_t>(size.width, source.is_rgb ? 3 : 1)) {
    if (source.planes[0].pixel_stride == 1) stride = source.planes[0].row_stride;
  }

  Row<const uint8_t> read(int y) override {
    if (channel_stride_ == 0 || reader_.is_in_place(y)) return {reader_.read(y), channel_stride_};
    write(y, gathered_);
    return gathered_.readable();
  }

  void write(int y, Row<uint8_t> to) override {
    for (int c = 0; c < channels; ++c) reader_.write(y, c * channel_stride_, to.plane(c));
  }

 private:
  const ptrdiff_t channel_stride_;
  const ChannelReader reader_;
  const Row<uint8_t> gathered_;
};

class MirroredRows final : public Rows<uint8_t> {
 public:
  MirroredRows(Rows<uint8_t>& source, int image_width, const Context& context)
      : Rows(source.width, source.channels, 1),
        isa_(context.isa),
        forward_(context.scratch_row<uint8_t>(image_width, channels)),
        mirrored_(context.scratch_row<uint8_t>(image_width, channels)) {
    reversed = &source;
  }

  Row<const uint8_t> read(int y) override {
    write(y, mirrored_);
    return mirrored_.readable();
  }

  void write(int y, Row<uint8_t> to) override {
    reversed->write(y, forward_);
    for (int c = 0; c < channels; ++c) {
      FUSEGEN_CALL(isa_, reverse_row(forward_.plane(c), to.plane(c), width));
    }
  }

 private:
  const Isa isa_;
  const Row<uint8_t> forward_, mirrored_;
};

// The first plane's pixels, as BGR or as one channel.
FUSEGEN_NOINLINE Rows<uint8_t>& stored_rows(Source source, Size size, Span columns, int channels,
                                            const Context& context) {
  Arena& arena = context.arena;
  Plane& plane = source.planes[0];
  const bool is_mirrored = plane.pixel_stride < 0;
  if (is_mirrored) {
    plane = {plane.from(0, size.width - 1).first, plane.row_stride, -plane.pixel_stride};
    columns.begin = size.width - columns.end();
  }
  Rows<uint8_t>* rows;
  if (InterleavedRows::can_read(source)) {
    rows = &arena.make<InterleavedRows>(source, size, columns, context);
  } else {
    rows = &arena.make<ChannelRows>(source, size, columns, channels, context);
  }
  return is_mirrored ? arena.make<MirroredRows>(*rows, size.width, context) : *rows;
}

class GrayRows final : public Rows<uint8_t> {
 public:
  GrayRows(Rows<uint8_t>& color, int image_width, const Context& context)
      : Rows(color.width, 1, 1),
        color_(color),
        isa_(context.isa),
        bgr_(context.scratch_row<uint8_t>(image_width, 3)),
        gray_(context.scratch_row<uint8_t>(image_width, 1)) {}

  Row<const uint8_t> read(int y) override {
    write(y, gray_);
    return gray_.readable();
  }

  void write(int y, Row<uint8_t> to) override {
    color_.write(y, bgr_);
    FUSEGEN_CALL(isa_, gray_from_planes(bgr_.readable(), to.plane(0), width));
  }

 private:
  Rows<uint8_t>& color_;
  const Isa isa_;
  const Row<uint8_t> bgr_, gray_;
};

}  // namespace cpu
}  // namespace FUSEGEN_PRIVATE
}  // namespace fusegen

#endif
