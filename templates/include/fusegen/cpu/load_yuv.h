// YUV images, as rows of BGR.
#ifndef FUSEGEN_CPU_LOAD_YUV_H_
#define FUSEGEN_CPU_LOAD_YUV_H_

#include <cstdlib>
#include <cstring>

#include "horizontal_pass.h"
#include "plane_reader.h"

namespace fusegen {
namespace FUSEGEN_PRIVATE {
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

  Rows* picked(const ResizeJob& job, const Context& context) override {
    if (job.resampling.x.scale < kMinPickedScale) return nullptr;
    return &context.arena.make<Picked>(*this, job, context);
  }

 private:
  // The luma or the chroma pairs as they are stored, for a horizontal pass.
  class Samples final : public Rows<uint8_t> {
   public:
    Samples(const YuvRows& yuv, bool is_chroma)
        : Rows(yuv.pairs_.size, 1, 1), yuv_(yuv), is_chroma_(is_chroma) {
      const Plane& plane = yuv.source_.planes[is_chroma];
      if (plane.pixel_stride == 1 + is_chroma && !(is_chroma && yuv.separate_v_))
        stride = plane.row_stride;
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
    Picked(YuvRows& yuv, const ResizeJob& job, const Context& context)
        : ComputedRows(job.columns.size, 3, context),
          yuv_(yuv),
          luma_samples_(yuv, false),
          chroma_samples_(yuv, true),
          pick_luma_(luma_samples_),
          pick_chroma_(chroma_samples_),
          samples_(context.scratch_row<uint16_t>(width, 2)) {
      for (const bool is_chroma : {false, true}) {
        const auto taps_of = [&](int x, int* weights) {
          const int column = only_tap(job.resampling, job.resampling.x, job.columns.begin + x);
          weights[0] = 1, weights[1] = 256;
          return TapRange{(column - job.source.begin + yuv.odd_) & ~int{is_chroma}, 2};
        };
        // The span has room for the byte after the last luma, which lies in the slack.
        (is_chroma ? pick_chroma_ : pick_luma_)
            .prepare(job.key().with(yuv.odd_, is_chroma), {0, yuv.pairs_.size + 1}, width, 2,
                     context, taps_of);
      }
    }

    void write(int y, Row<uint8_t> to) override {
      const int next = yuv_.guess_next(y), row = yuv_.chroma_row(y);
      // The passes prefetch only what they read in place.
      if (!luma_samples_.stride) yuv_.luma_.prefetch_part(next, {0, yuv_.pairs_.size});
      if (!chroma_samples_.stride) yuv_.prefetch_chroma(next, {0, yuv_.pairs_.size});
      pick_luma_(y, next - y, {samples_.plane(0), 0});
      pick_chroma_(row, yuv_.chroma_row(next) - row, {samples_.plane(1), 0});
      FUSEGEN_CALL(isa_, bgr_from_yuv444(samples_.plane(0), samples_.plane(1), yuv_.u_offset_,
                                         yuv_.source_.matrix, to, width));
    }

   private:
    YuvRows& yuv_;
    Samples luma_samples_, chroma_samples_;
    HorizontalPass<PairSum> pick_luma_, pick_chroma_;
    const Row<uint16_t> samples_;
  };

  static int even_up(int n) { return (n + 1) & ~1; }

  int chroma_row(int y) const { return (y + source_.odd_y) >> source_.chroma_row_shift; }

  FUSEGEN_NOINLINE const uint8_t* chroma_pairs(int row) const {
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

  FUSEGEN_ALWAYS_INLINE void prefetch_chroma(int y, Span part) const {
    if (!source_.chroma_row_shift) return;
    if (separate_v_) part = {part.begin / 2, part.size / 2};
    chroma_->prefetch_part(chroma_row(y), part);
    if (separate_v_) separate_v_->prefetch_part(chroma_row(y), part);
  }

  // Unless it comes right after this one, the next row is fetched a part at a time meanwhile.
  FUSEGEN_NOINLINE void convert(int y, Row<uint8_t> to) {
    const int next = guess_next(y), part = next > y + 1 ? kPart : pairs_.size;
    const uint8_t *luma = luma_.read(y), *chroma = chroma_pairs(chroma_row(y));
    for (int x = 0; x < pairs_.size; x += part) {
      const int n = minimum(part, pairs_.size - x);
      if (next > y + 1) {
        luma_.prefetch_part(next, {x, n});
        prefetch_chroma(next, {x, n});
      }
      FUSEGEN_CALL(isa_, bgr_from_yuv(luma + x, chroma + x, u_offset_, source_.matrix, to + x, n));
    }
  }

  static constexpr int kPart = 1024;
  static constexpr double kMinPickedScale = 2.5;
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
}  // namespace FUSEGEN_PRIVATE
}  // namespace fusegen

#endif
