// An image as patches: row n of this source is patch n, with its own rows end to end. The pointwise
// stages after it then write long runs of the output, in order.
//
//   a a b b      a a a a
//   a a b b  ->  b b b b
//   c c d d      c c c c
//   c c d d      d d d d
#ifndef FUSEGEN_CPU_PATCHES_H_
#define FUSEGEN_CPU_PATCHES_H_

#include <cstring>

#include "crop_pad.h"

namespace fusegen {
namespace FUSEGEN_PRIVATE {
namespace cpu {

template <class T>
class PatchRows final : public Rows<T> {
 public:
  PatchRows(Rows<T>& image, Size patch, const Context& context)
      : Rows<T>(patch.width * patch.height, image.channels, 1),
        image_(planar(image, context)),
        patch_(patch),
        across_(image.width / patch.width),
        plane_(this->width + kChunk),
        strip_(context.arena.take<T>(plane_ * image.channels * across_ + kSlack)) {}

  Row<const T> read(int n) override {
    const int strip = n / across_;
    if (std::exchange(held_, strip) != strip) cut(strip);
    return planes_from<const T>(strip_ + (n - strip * across_) * plane_ * this->channels, plane_,
                                this->channels);
  }

  void write(int n, Row<T> to) override {
    const Row<const T> from = read(n);
    for (int c = 0; c < this->channels; ++c)
      std::memcpy(to.plane(c), from.plane(c), this->width * sizeof(T));
  }

 private:
  static constexpr ptrdiff_t kChunk = 16;

  // Whole chunks run over into the patch's next row, which is written later.
  void cut(int strip) {
    const ptrdiff_t side = patch_.width, pitch = plane_ * this->channels;
    for (int y = 0; y < patch_.height; ++y) {
      const Row<const T> row = image_.read(strip * patch_.height + y);
      for (int c = 0; c < this->channels; ++c) {
        for (ptrdiff_t x = 0; x < side; x += kChunk) {
          const T* from = row.plane(c) + x;
          T* to = strip_ + c * plane_ + y * side + x;
          for (int i = across_; i > 0; --i, from += side, to += pitch)
            std::memcpy(to, from, kChunk * sizeof(T));
        }
      }
    }
  }

  Rows<T>& image_;
  const Size patch_;
  const int across_;
  const ptrdiff_t plane_;
  T* const strip_;  // one row of patches
  int held_ = -1;
};

}  // namespace cpu
}  // namespace FUSEGEN_PRIVATE
}  // namespace fusegen

#endif
