// The first row source: the caller's image, in place wherever its format allows.
#ifndef FUSEGEN_CPU_LOAD_H_
#define FUSEGEN_CPU_LOAD_H_

#include <cstring>

#include "../stages.h"
#include "dispatch.h"

namespace fusegen {
namespace {
namespace cpu {

// Reads a span of bytes from each row of a plane, with kSlack readable bytes after it.
class PlaneReader {
 public:
  PlaneReader(const uint8_t* plane, ptrdiff_t stride, int rows, int row_bytes, Span bytes,
              const Context& context)
      : plane_(plane),
        stride_(stride),
        end_(maximum<ptrdiff_t>(stride, 0) * (rows - 1) + row_bytes),
        bytes_(bytes),
        copy_(context.arena.take<uint8_t>(row_bytes + kSlack)) {}

  // Near the end of the plane there is no slack, and the row is copied.
  const uint8_t* row(int y) const {
    const ptrdiff_t start = y * stride_ + bytes_.begin;
    if (start + bytes_.size + kSlack <= end_) return plane_ + start;
    std::memcpy(copy_, plane_ + start, bytes_.size);
    return copy_;
  }

 private:
  const uint8_t* const plane_;
  const ptrdiff_t stride_, end_;
  const Span bytes_;
  uint8_t* const copy_;
};

// BGR, RGB, BGRA or gray pixels, or luma, as BGR or as one channel.
class PackedRows final : public Rows<uint8_t> {
 public:
  PackedRows(const Source& source, Size size, Span span, int row_channels, const Context& context)
      : Rows(span.size, row_channels, source.pixel_bytes),
        blue_(source.blue),
        green_(source.green),
        isa_(context.isa),
        plane_(source.planes[0], source.strides[0], size.height, size.width * step,
               {span.begin * step, span.size * step}, context) {
    stride = source.strides[0];
  }

  Row<const uint8_t> read(int y) override { return {plane_.row(y) + blue_, green_ - blue_}; }

  void write(int y, Row<uint8_t> to) override {
    const uint8_t* pixels = plane_.row(y);
    if (green_ < blue_) to = to.swapped();
    if (step == 3) return FUSEGEN_CALL(isa_, deinterleave<3>(pixels, to, width));
    if (step == 4) return FUSEGEN_CALL(isa_, deinterleave<4>(pixels, to, width));
    for (int c = 0; c < channels; ++c) std::memcpy(to.plane(c), pixels, width);
  }

 private:
  const int blue_, green_;  // offsets in a pixel
  const Isa isa_;
  const PlaneReader plane_;
};

// Scratch rows here are as wide as the image, so that a workspace's size never depends on a box.
class YuvRows final : public Rows<uint8_t> {
 public:
  YuvRows(const Source& source, Size size, Span span, const Context& context)
      : Rows(span.size, 3, 1),
        odd_(span.begin & 1),
        u_offset_(source.u),
        isa_(context.isa),
        pairs_{span.begin - odd_, (span.size + odd_ + 1) & ~1},
        luma_(source.planes[0], source.strides[0], size.height, size.width, pairs_, context),
        chroma_(source.planes[1], source.strides[1], size.height / 2, size.width, pairs_, context),
        bgr_(context.scratch_row<uint8_t>(size.width + 1, 3)) {}

  Row<const uint8_t> read(int y) override {
    convert(y, bgr_);
    return bgr_.readable() + odd_;
  }

  void write(int y, Row<uint8_t> to) override {
    if (!odd_) return convert(y, to);
    const Row<const uint8_t> row = read(y);
    for (int c = 0; c < 3; ++c) std::memcpy(to.plane(c), row.plane(c), width);
  }

 private:
  void convert(int y, Row<uint8_t> to) const {
    FUSEGEN_CALL(isa_, bgr_from_yuv(luma_.row(y), chroma_.row(y / 2), u_offset_, to, pairs_.size));
  }

  const int odd_, u_offset_;
  const Isa isa_;
  const Span pairs_;
  const PlaneReader luma_, chroma_;
  const Row<uint8_t> bgr_;
};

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
}  // namespace
}  // namespace fusegen

#endif
