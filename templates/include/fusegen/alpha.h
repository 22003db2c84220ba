// Blending an image that has alpha over white, as transformers does.
#ifndef FUSEGEN_ALPHA_H_
#define FUSEGEN_ALPHA_H_

#include "stages.h"

namespace fusegen {
namespace FUSEGEN_PRIVATE {

// The loaded image as it looks on white, if it has alpha.
template <Color C>
struct OverWhite : PointwiseStage<Load<C>> {
  using PointwiseStage<Load<C>>::PointwiseStage;
  bool has_alpha = false;
};

template <Color C>
OverWhite<C> over_white(const Load<C>& in, const fusegen_image& image) {
  OverWhite<C> stage(in);
  stage.has_alpha = in.is_accepted && in.source.is_rgb && kFormats[image.format].channels == 4;
  return stage;
}

// Pillow's alpha_composite: (level alpha + 255 (255 - alpha)) / 255, rounded. It fits 16 bits.
FUSEGEN_SHARED uint8_t level_over_white(uint8_t level, uint8_t alpha) {
  const uint16_t ink = static_cast<uint16_t>((255 - level) * alpha + 128);
  return static_cast<uint8_t>(255 - (static_cast<uint16_t>(ink + (ink >> 8)) >> 8));
}

}  // namespace FUSEGEN_PRIVATE
}  // namespace fusegen

#endif
