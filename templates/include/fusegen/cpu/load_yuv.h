// YUV images, as rows of BGR.
#ifndef FUSEGEN_CPU_LOAD_YUV_H_
#define FUSEGEN_CPU_LOAD_YUV_H_

#include <cstdlib>
#include <cstring>

#include "plane_reader.h"
#include "resize_job.h"

namespace fusegen {
namespace {
namespace cpu {

// Brings each row of any YUV format to NV12's or NV21's form, so that one function converts them
// all.
class YuvRows final : public Rows<uint8_t> {
 public:
  YuvRows(const Source& source, Size size, Span columns, const Context& context)
      : Rows(columns.size, 3, 1),
        source_(source),
        isa_(context.isa),
        odd_((columns.begin + source.odd_x) & 1),
        pairs_{columns.begin + source.odd_x - odd_, even_up(columns.size + odd_)},
        even_width_(even_up(size.width + source.odd_x)),
        luma_(source.planes[0].from(0, -source.odd_x), {even_width_, size.height}, pairs_, context),
        bgr_(context.scratch_row<uint8_t>(even_width_, 3)) {
    Arena& arena = context.arena;
    const int rows = chroma_row(size.height - 1) + 1;
    const Plane &u = source.planes[1], &v = source.planes[2];
    const ptrdiff_t apart = std::abs(source.channel_stride);
    if (u.pixel_stride == 2 * apart) {
      // U and V alternate at even distances, and so are one channel.
      u_offset_ = source.channel_stride < 0;
      const Plane both = {(u_offset_ ? v : u).first, u.row_stride, apart};
      chroma_ = &arena.make<ChannelReader>(both, Size{even_width_, rows}, pairs_, context);
    } else {
      const Size half = {even_width_ / 2, rows};
      const Span samples = {pairs_.begin / 2, pairs_.size / 2};
      chroma_ = &arena.make<ChannelReader>(u, half, samples, context);
      separate_v_ = &arena.make<ChannelReader>(v, half, samples, context);
      interleaved_ = context.scratch_row<uint8_t>(even_width_, 1).first;
    }
  }

  Row<const uint8_t> read(int y) override {
    convert(y, bgr_);
    return bgr_.readable() + odd_;
  }

  void write(int y, Row<uint8_t> to) override {
    if (!odd_) return convert(y, to);
    const Row<const uint8_t> row = read(y);
    for (int c = 0; c < 3; ++c) std::memcpy(to.plane(c), row.plane(c), width);
  }

  Rows* picked(const ColumnPicks& picks, const Context& context) override {
    return picks.is_sparse() ? &context.arena.make<Picked>(*this, picks, context) : nullptr;
  }

 private:
  // The luma or the chroma pairs as they are stored, for a horizontal pass.
  class Samples final : public Rows<uint8_t> {
   public:
    Samples(const YuvRows& yuv, bool is_chroma)
        : Rows(yuv.pairs_.size, 1, 1), yuv_(yuv), is_chroma_(is_chroma) {
      const Plane& plane = yuv.source_.planes[is_chroma];
      if (plane.pixel_stride == 1 + is_chroma && !(is_chroma && yuv.separate_v_)) stride = plane.row_stride;
    }

    Row<const uint8_t> read(int y) override {
      return {is_chroma_ ? yuv_.chroma_pairs(y) : yuv_.luma_.read(y), 0};
    }
    void write(int y, Row<uint8_t> to) override { std::memcpy(to.first, read(y).first, width); }

   private:
    const YuvRows& yuv_;
    const bool is_chroma_;
  };

  // Picks each column's samples first, and converts only those.
  class Picked final : public ComputedRows<uint8_t> {
   public:
    Picked(YuvRows& yuv, const ColumnPicks& picks, const Context& context)
        : ComputedRows(picks.count(), 3, context),
          yuv_(yuv),
          luma_samples_(yuv, false),
          chroma_samples_(yuv, true),
          pick_luma_(luma_samples_),
          pick_chroma_(chroma_samples_),
          luma_(context.scratch_row<uint8_t>(width, 1)),
          chroma_(context.scratch_row<uint16_t>(width, 1)) {
      const int odd = yuv.odd_;
      const Span all = {0, yuv.pairs_.size};
      pick_luma_.prepare(picks.key().with(odd), all, width, 1, context, [&](int x, int* weights) {
        weights[0] = 1;
        return TapRange{picks(x) + odd, 1};
      });
      pick_chroma_.prepare(picks.key().with(odd), all, width, 2, context, [&](int x, int* weights) {
        weights[0] = 1, weights[1] = 256;
        return TapRange{(picks(x) + odd) & ~1, 2};
      });
    }

    void write(int y, Row<uint8_t> to) override {
      const int next = yuv_.guess_next(y), row = yuv_.chroma_row(y);
      pick_luma_(y, next - y, luma_);
      pick_chroma_(row, yuv_.chroma_row(next) - row, chroma_);
      FUSEGEN_CALL(isa_, bgr_from_yuv444(luma_.first, chroma_.first, yuv_.u_offset_,
                                         yuv_.source_.matrix, to, width));
    }

   private:
    YuvRows& yuv_;
    Samples luma_samples_, chroma_samples_;
    HorizontalPass<NearestSum> pick_luma_;
    HorizontalPass<PairSum> pick_chroma_;
    const Row<uint8_t> luma_;
    const Row<uint16_t> chroma_;
  };

  static int even_up(int n) { return (n + 1) & ~1; }

  int chroma_row(int y) const { return (y + source_.odd_y) >> source_.chroma_row_shift; }

  const uint8_t* chroma_pairs(int row) const {
    if (!separate_v_) return chroma_->read(row);
    FUSEGEN_CALL(isa_, interleave_pairs(chroma_->read(row), separate_v_->read(row), interleaved_,
                                        pairs_.size / 2));
    return interleaved_;
  }

  // A resize skips rows, which defeats the hardware's prefetcher. The distance to the next row is
  // guessed to be the one before the last, which is right for even steps and for pairs of taps.
  int guess_next(int y) {
    return y + std::exchange(last_distance_, y - std::exchange(last_row_, y));
  }

  // The next row is fetched a part at a time during this one.
  FUSEGEN_NOINLINE void convert(int y, Row<uint8_t> to) {
    const int next = guess_next(y);
    const uint8_t *luma = luma_.read(y), *chroma = chroma_pairs(chroma_row(y));
    for (int x = 0; x < pairs_.size; x += kPart) {
      const int n = minimum(kPart, pairs_.size - x);
      luma_.prefetch_part(next, {x, n});
      if (separate_v_) separate_v_->prefetch_part(chroma_row(next), {x / 2, n / 2});
      if (source_.chroma_row_shift) {
        chroma_->prefetch_part(chroma_row(next), separate_v_ ? Span{x / 2, n / 2} : Span{x, n});
      }
      FUSEGEN_CALL(isa_, bgr_from_yuv(luma + x, chroma + x, u_offset_, source_.matrix, to + x, n));
    }
  }

  static constexpr int kPart = 256;
  const Source source_;
  const Isa isa_;
  const int odd_;  // whether the first column is the second of its pair
  const Span pairs_;
  const int even_width_;
  const ChannelReader luma_;
  const Row<uint8_t> bgr_;
  const ChannelReader *chroma_ = nullptr, *separate_v_ = nullptr;
  uint8_t* interleaved_ = nullptr;
  int u_offset_ = 0, last_row_ = 0, last_distance_ = 1;
};

}  // namespace cpu
}  // namespace
}  // namespace fusegen

#endif
