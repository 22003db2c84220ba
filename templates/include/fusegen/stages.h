// The stages of a pipeline, with their sizes for one image. A generated kernel nests them into one
// value, which says what to compute; cpu/ and cuda/ each compute it their own way.
//
// A stage is pointwise or geometric. `moved(m)` extends the affine map m, from the source to the
// stage's input, to the stage's result.
//
// A stage that cannot be computed has an empty size, and so has every stage after it.
#ifndef FUSEGEN_STAGES_H_
#define FUSEGEN_STAGES_H_

#include <type_traits>

#include "affine.h"
#include "encoding.h"
#include "filter.h"
#include "source.h"
#include "torch_taps.h"

namespace fusegen {
namespace FUSEGEN_PRIVATE {

struct Size {
  int width, height;

  FUSEGEN_SHARED bool is_empty() const { return width <= 0 || height <= 0; }
  FUSEGEN_SHARED bool contains(int y, int x) const {
    return x >= 0 && x < width && y >= 0 && y < height;
  }
};

// The result of a size formula: a whole number, or NaN or out of range if the formula failed.
struct Extent {
  double width, height;
};

inline Size checked(Extent extent, bool is_possible = true) {
  const auto is_side = [](double side) { return side >= 1 && side <= double{kMaxSide}; };
  if (!is_possible || !is_side(extent.width) || !is_side(extent.height)) return {0, 0};
  return {static_cast<int>(extent.width), static_cast<int>(extent.height)};
}

template <class T>
inline Extent extent_of(const T& thing) {
  return {static_cast<double>(thing.width), static_cast<double>(thing.height)};
}

inline bool lies_inside(Extent inner, Point corner, Extent outer) {
  return corner.x >= 0 && corner.x + inner.width <= outer.width && corner.y >= 0 &&
         corner.y + inner.height <= outer.height;
}

// One number for each channel. A gray image uses the first.
struct Channels {
  double value[4];
};

template <Color C>
struct Load {
  using Value = uint8_t;
  enum : int { kChannels = C == Color::kGray ? 1 : C == Color::kBgra ? 4 : 3 };
  Source source;
  Size size;
  int left, top;     // of the region in the image
  bool is_accepted;  // false if the image is invalid, or not one for this kernel

  FUSEGEN_SHARED bool reads_chroma() const { return C != Color::kGray && source.is_yuv; }
};

// A load that also takes uint16 and float32 pixels, and four bands. A ToFloat must follow it.
template <Color C>
struct DeepLoad : Load<C> {
  FUSEGEN_SHARED bool is_deep() const {
    return C == Color::kBgra || this->source.depth != FUSEGEN_UINT8;
  }
  // From the first plane to channel c of the result.
  FUSEGEN_SHARED ptrdiff_t offset_of(int c) const {
    return this->source.channel_offset(C == Color::kRgb ? 2 - c : c);
  }
};

// Whether a load may turn gray into colour, colour into gray, and drop alpha.
enum class Bands { kConvert, kKeep };

template <class Stage>
FUSEGEN_NOINLINE Stage loaded(const fusegen_image& image, Region region, Bands bands,
                              bool keeps_depth) {
  Stage stage = {};
  if (!is_valid(image)) return stage;
  const FormatInfo& format = kFormats[image.format];
  const bool is_8_bit = image.depth == FUSEGEN_UINT8;
  const bool has_its_bands = (is_yuv(format.family) ? 3 : format.channels) == Stage::kChannels;
  // No fourth band is made up, and only 8-bit colour has a conversion to gray.
  const bool converts = Stage::kChannels == 3 || (Stage::kChannels == 1 && is_8_bit);
  stage.is_accepted =
      (is_8_bit || keeps_depth) && (has_its_bands || (converts && bands == Bands::kConvert));
  if (!stage.is_accepted || region.width <= 0 || region.height <= 0) return stage;
  stage.source = source_of(image, region);
  stage.size = {region.width, region.height};
  stage.left = region.left;
  stage.top = region.top;
  return stage;
}

template <Color C>
Load<C> load(const fusegen_image& image, Region region, Bands bands) {
  static_assert(C != Color::kBgra, "four bands need load_deep");
  return loaded<Load<C>>(image, region, bands, false);
}

template <Color C>
Load<C> load(const fusegen_image& image) {
  return load<C>(image, whole(image), Bands::kConvert);
}

template <Color C>
DeepLoad<C> load_deep(const fusegen_image& image, Region region, Bands bands) {
  return loaded<DeepLoad<C>>(image, region, bands, true);
}

// The base of every stage that has an input.
template <class In, class T = typename In::Value>
struct StageBase {
  using Value = T;
  enum : int { kChannels = In::kChannels };
  In in;
  Size size;

  explicit StageBase(const In& input) : in(input), size(input.size) {}
  StageBase(const In& input, Extent extent, bool is_possible)
      : in(input), size(checked(extent, is_possible && !input.size.is_empty())) {}
};

template <Color C>
const Load<C>& first_stage(const Load<C>& stage) {
  return stage;
}

template <class In, class T>
const auto& first_stage(const StageBase<In, T>& stage) {
  return first_stage(stage.in);
}

template <Color C>
Affine from_source(const Load<C>& stage) {
  return {1, 0, static_cast<double>(-stage.left), 0, 1, static_cast<double>(-stage.top)};
}

template <class Stage, class = decltype(Stage::in)>
Affine from_source(const Stage& stage) {
  return stage.moved(from_source(stage.in));
}

inline Affine shifted(const Affine& m, int x, int y) {
  return {m.a, m.b, m.c + x, m.d, m.e, m.f + y};
}

// `m` is only the shift of a region.
inline Affine warped(const Affine& m, Affine to_source) {
  to_source.c -= m.c;
  to_source.f -= m.f;
  return inverse(to_source);
}

// The base of the stages that move no pixel.
template <class In, class T = typename In::Value>
struct PointwiseStage : StageBase<In, T> {
  explicit PointwiseStage(const In& input) : StageBase<In, T>(input) {}

  Affine moved(const Affine& m) const { return m; }
};

template <class In>
struct ToFloat : PointwiseStage<In, float> {
  using PointwiseStage<In, float>::PointwiseStage;
};

template <class In>
ToFloat<In> to_float(const In& in) {
  return ToFloat<In>(in);
}

template <class In>
struct Swap : PointwiseStage<In> {
  using PointwiseStage<In>::PointwiseStage;
};

template <class In>
Swap<In> swap_channels(const In& in) {
  return Swap<In>(in);
}

template <Filter F, class In>
struct Resize : StageBase<In> {
  using StageBase<In>::StageBase;
  static constexpr bool kIsFloat = std::is_same<typename In::Value, float>::value;
  Resampling resampling = {};

  // The codebases scale coordinates by the ratio of the sizes, with no half-pixel shift.
  Affine moved(const Affine& m) const {
    const double x = static_cast<double>(this->size.width) / this->in.size.width;
    const double y = static_cast<double>(this->size.height) / this->in.size.height;
    return {m.a * x, m.b * x, product(m.c, x), m.d * y, m.e * y, product(m.f, y)};
  }
};

template <Filter F, class In>
Resize<F, In> resize(const In& in, Extent extent) {
  Resize<F, In> stage(in, extent, true);
  if (stage.size.is_empty()) return stage;
  const Axis x = axis_for(F, in.size.width, stage.size.width);
  const Axis y = axis_for(F, in.size.height, stage.size.height);
  stage.resampling = {
      x, y, method_for(F, x, y, stage.kIsFloat), F == Filter::kArea, kFixedBits, kFixedBits};
  if (is_torch_8_bit(F)) {
    stage.resampling.x_bits = static_cast<uint8_t>(torch_weight_bits<F>(x));
    stage.resampling.y_bits = static_cast<uint8_t>(torch_weight_bits<F>(y));
  }
  // A block's sum must fit 32 bits.
  if (stage.resampling.method == Method::kBlock && x.scale * y.scale > 1 << 23) stage.size = {0, 0};
  return stage;
}

template <class In>
struct Crop : StageBase<In> {
  using StageBase<In>::StageBase;
  int left = 0, top = 0;

  Affine moved(const Affine& m) const { return shifted(m, -left, -top); }
};

template <class In>
Crop<In> crop(const In& in, Extent extent, Point corner) {
  Crop<In> stage(in, extent, lies_inside(extent, corner, extent_of(in.size)));
  if (stage.size.is_empty()) return stage;
  stage.left = static_cast<int>(corner.x);
  stage.top = static_cast<int>(corner.y);
  return stage;
}

// Left and right change places.
template <class In>
struct Flip : StageBase<In> {
  using StageBase<In>::StageBase;
  bool is_on = false;

  Affine moved(const Affine& m) const {
    return is_on ? Affine{-m.a, -m.b, this->size.width - m.c, m.d, m.e, m.f} : m;
  }
};

template <class In>
Flip<In> flip(const In& in, double when) {
  Flip<In> stage(in);
  stage.is_on = when != 0;
  return stage;
}

// Changes nothing. It tells the CPU where to cut the image into the patches that the view stores:
// after the last stage that moves pixels, while they are still bytes.
template <class In>
struct Patches : PointwiseStage<In> {
  using PointwiseStage<In>::PointwiseStage;
  Size patch = {};
};

template <class In>
Patches<In> patches(const In& in, Extent patch) {
  Patches<In> stage(in);
  stage.patch = checked(patch);
  return stage;
}

enum class Border { kConstant, kEdge, kReflect, kSymmetric };

// Maps index i, which may lie outside [0, n), into it, as cv::borderInterpolate does.
FUSEGEN_SHARED int border_pixel(Border border, int i, int n) {
  if (border == Border::kEdge || n == 1) return clamped(i, 0, n - 1);
  const int repeats_edge = border == Border::kSymmetric;
  const int period = 2 * (n - 1 + repeats_edge);
  const int phase = (i % period + period) % period;
  return phase < n ? phase : period - repeats_edge - phase;
}

template <class T, int N>
Pixel<T, N> pixel_of(const Channels& channels) {
  Pixel<T, N> pixel;
  for (int c = 0; c < N; ++c)
    pixel.channel[c] = stored_as<T>(static_cast<float>(channels.value[c]));
  return pixel;
}

template <Border B, class In>
struct Pad : StageBase<In> {
  using StageBase<In>::StageBase;
  int left = 0, top = 0;
  Pixel<typename In::Value, In::kChannels> fill = {};

  Affine moved(const Affine& m) const { return shifted(m, left, top); }

  bool is_identity() const {
    const Size inner = this->in.size;
    return left == 0 && top == 0 && this->size.width <= inner.width &&
           this->size.height <= inner.height;
  }
};

// A pad that also crops whatever falls outside the canvas.
template <Border B, class In>
Pad<B, In> place(const In& in, Extent canvas, Point corner, const Channels& fill) {
  const double limit = double{kMaxSide};
  Pad<B, In> stage(in, canvas, std::fabs(corner.x) <= limit && std::fabs(corner.y) <= limit);
  if (stage.size.is_empty()) return stage;
  stage.left = static_cast<int>(corner.x);
  stage.top = static_cast<int>(corner.y);
  stage.fill = pixel_of<typename In::Value, In::kChannels>(fill);
  return stage;
}

template <Border B, class In>
Pad<B, In> pad(const In& in, Extent canvas, Point corner, const Channels& fill) {
  Pad<B, In> stage = place<B>(in, canvas, corner, fill);
  if (!lies_inside(extent_of(in.size), corner, canvas)) stage.size = {0, 0};
  return stage;
}

template <Scaling S, class In>
struct Normalize : PointwiseStage<In, float> {
  using PointwiseStage<In, float>::PointwiseStage;
  Norm norm[In::kChannels] = {};
};

template <Scaling S, class In>
Normalize<S, In> normalize(const In& in, const Channels& mean, const Channels& deviation) {
  Normalize<S, In> stage(in);
  for (int c = 0; c < In::kChannels; ++c) {
    const float divisor = static_cast<float>(deviation.value[c]);
    stage.norm[c] = {static_cast<float>(mean.value[c]),
                     S == Scaling::kDivide ? divisor : quotient(1.f, divisor)};
  }
  return stage;
}

template <class In>
Normalize<Scaling::kMultiply, In> scale(const In& in, double factor) {
  Normalize<Scaling::kMultiply, In> stage(in);
  for (Norm& norm : stage.norm) norm = {0, static_cast<float>(factor)};
  return stage;
}

// A warp needs random access, so its input is always the loaded image.
template <Color C>
struct Warp : StageBase<Load<C>> {
  using StageBase<Load<C>>::StageBase;
  Affine to_source = {};
  Pixel<uint8_t, Load<C>::kChannels> fill = {};

  Affine moved(const Affine& m) const { return warped(m, to_source); }
};

template <Color C>
Warp<C> warp(const Load<C>& in, Extent extent, const Affine& from_source, const Channels& fill) {
  Warp<C> stage(in, extent, true);
  stage.to_source = inverse(from_source);
  stage.fill = pixel_of<uint8_t, Load<C>::kChannels>(fill);
  if (!warp_fits(stage.to_source, stage.size.width, stage.size.height)) stage.size = {0, 0};
  return stage;
}

// One pixel of a warp. `read(y, x)` gives a pixel that is inside the image.
template <int N, class Read>
FUSEGEN_SHARED Pixel<uint8_t, N> warp_pixel(WarpTerm row, WarpTerm column, Size source,
                                            const Pixel<uint8_t, N>& fill, const Read& read) {
  const WarpTap x = warp_tap(row.x, column.x), y = warp_tap(row.y, column.y);
  Pixel<uint8_t, N> p[4], result;
  FUSEGEN_UNROLL
  for (int k = 0; k < 4; ++k) {
    const int at_y = y.pixel + k / 2, at_x = x.pixel + k % 2;
    p[k] = fill;
    if (source.contains(at_y, at_x)) p[k] = read(at_y, at_x);
  }
  FUSEGEN_UNROLL
  for (int c = 0; c < N; ++c) {
    const int above = warp_blend(p[0].channel[c], p[1].channel[c], x.fraction);
    const int below = warp_blend(p[2].channel[c], p[3].channel[c], x.fraction);
    result.channel[c] = warp_blend_rows(above, below, y.fraction);
  }
  return result;
}

}  // namespace FUSEGEN_PRIVATE
}  // namespace fusegen

#endif
