// Reads rows of the caller's image, and never outside its first and last bytes.
#ifndef FUSEGEN_CPU_PLANE_READER_H_
#define FUSEGEN_CPU_PLANE_READER_H_

#include <cstring>

#include "../stages.h"
#include "dispatch.h"

namespace fusegen {
namespace FUSEGEN_PRIVATE {
namespace cpu {

// Some columns of a plane whose pixels are 1 to 4 bytes apart, with kSlack readable bytes after
// them. A mirrored plane is read from its last column, so that addresses always go up.
//
// Scratch rows here are as wide as the plane, so that a pose kernel's workspace does not depend on
// its box.
class PlaneReader {
 public:
  static bool can_read(const Plane& plane) {
    return plane.pixel_stride >= -4 && plane.pixel_stride <= 4;
  }

  const bool is_mirrored;
  const int step;

  // A pixel has `pixel_bytes`. What lies between the last pixel and the next is not the caller's.
  FUSEGEN_NOINLINE PlaneReader(const Plane& plane, Size size, Span columns, int pixel_bytes,
                               const Context& context)
      : is_mirrored(plane.pixel_stride < 0),
        step(static_cast<int>(is_mirrored ? -plane.pixel_stride : plane.pixel_stride)),
        first_(plane.from(0, is_mirrored ? columns.end() - 1 : columns.begin).first),
        stride_(plane.row_stride),
        bytes_((columns.size - 1) * step + pixel_bytes),
        last_with_slack_(maximum<ptrdiff_t>(stride_, 0) * (size.height - 1) - kSlack +
                         (is_mirrored ? columns.begin : size.width - columns.end()) * step),
        copy_(context.arena.take<uint8_t>(size.width * step + kSlack)) {}

  bool has_slack(int y) const { return y * stride_ <= last_with_slack_; }

  // Near the end of the plane there is no slack, and the row is copied. `offset` leads to another
  // plane with the same strides.
  const uint8_t* row(int y, ptrdiff_t offset = 0) const {
    const uint8_t* const start = first_ + y * stride_ + offset;
    if (has_slack(y)) return start;
    std::memcpy(copy_, start, bytes_);
    return copy_;
  }

 private:
  const uint8_t* const first_;
  const ptrdiff_t stride_;
  const int bytes_;
  const ptrdiff_t last_with_slack_;
  uint8_t* const copy_;
};

// `step` is 3 or 4.
FUSEGEN_NOINLINE void deinterleave_row(Isa isa, const uint8_t* pixels, int step, Row<uint8_t> to,
                                       int n) {
  if (step == 3) return FUSEGEN_CALL(isa, deinterleave<3>(pixels, to, n));
  FUSEGEN_CALL(isa, deinterleave<4>(pixels, to, n));
}

// Some columns of one channel with any strides, as adjacent bytes.
class ChannelReader {
 public:
  FUSEGEN_NOINLINE ChannelReader(const Plane& plane, Size size, Span columns,
                                 const Context& context)
      : plane_(plane.from(0, columns.begin)),
        width_(columns.size),
        isa_(context.isa),
        reader_(PlaneReader::can_read(plane)
                    ? &context.arena.make<PlaneReader>(plane, size, columns, 1, context)
                    : nullptr),
        scratch_(is_adjacent() ? Row<uint8_t>{} : context.scratch_row<uint8_t>(size.width, 4)) {}

  bool is_in_place(int y) const { return is_adjacent() && reader_->has_slack(y); }

  // The row is valid until the next call. See PlaneReader::row.
  const uint8_t* read(int y, ptrdiff_t offset = 0) const {
    if (is_adjacent()) return reader_->row(y, offset);
    write(y, offset, scratch_.plane(3));
    return scratch_.plane(3);
  }

  // Row y may lie outside the plane. GCC would drop a call that it had not inlined.
  FUSEGEN_ALWAYS_INLINE void prefetch_part(int y, Span columns) const {
    if (!reader_) return;
    const ptrdiff_t start =
        y * plane_.row_stride +
        (reader_->is_mirrored ? 1 - columns.end() : columns.begin) * reader_->step;
    for (int i = 0; i < columns.size * reader_->step; i += 64) prefetch(plane_.first, start + i);
  }

  // Overruns into the slack of `to`.
  FUSEGEN_NOINLINE void write(int y, ptrdiff_t offset, uint8_t* to) const {
    if (!reader_) {
      const uint8_t* from = plane_.at(y, 0) + offset;
      for (ptrdiff_t x = 0, n = width_, step = plane_.pixel_stride; x < n; ++x)
        to[x] = from[x * step];
      return;
    }
    const uint8_t* row = reader_->row(y, offset);
    if (plane_.pixel_stride == 2) return FUSEGEN_CALL(isa_, even_bytes(row, to, width_));
    if (reader_->step > 1) {
      if (reader_->step == 2) FUSEGEN_CALL(isa_, even_bytes(row, scratch_.first, width_));
      if (reader_->step > 2) deinterleave_row(isa_, row, reader_->step, scratch_, width_);
      row = scratch_.first;
    }
    if (reader_->is_mirrored) return FUSEGEN_CALL(isa_, reverse_row(row, to, width_));
    std::memcpy(to, row, width_);
  }

 private:
  bool is_adjacent() const { return plane_.pixel_stride == 1; }

  const Plane plane_;
  const int width_;
  const Isa isa_;
  const PlaneReader* const reader_;  // null if the pixels lie too far apart for vectors
  const Row<uint8_t> scratch_;
};

}  // namespace cpu
}  // namespace FUSEGEN_PRIVATE
}  // namespace fusegen

#endif
