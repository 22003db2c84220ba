// The block kernels compute the usual pipeline: one 8-bit resize or warp of a region, then any
// crops, constant pads and element-wise stages. This finds out whether a stage is that, and
// flattens its geometry. epilogue.h has the element-wise part.
#ifndef FUSEGEN_CUDA_BLOCKS_FLATTEN_H_
#define FUSEGEN_CUDA_BLOCKS_FLATTEN_H_

#include "../../alpha.h"
#include "../../pointwise.h"
#include "../pillow_tables.h"

namespace fusegen {
namespace {
namespace cuda {

struct Rect {
  int left, top, right, bottom;

  FUSEGEN_SHARED bool is_empty() const { return left >= right || top >= bottom; }
  FUSEGEN_SHARED bool has_column(int x) const { return x >= left && x < right; }
  FUSEGEN_SHARED bool has_row(int y) const { return y >= top && y < bottom; }
  FUSEGEN_SHARED bool equals(const Rect& other) const {
    return left == other.left && top == other.top && right == other.right && bottom == other.bottom;
  }
  FUSEGEN_SHARED Rect within(const Rect& other) const {
    return {maximum(left, other.left), maximum(top, other.top), minimum(right, other.right),
            minimum(bottom, other.bottom)};
  }
  Rect mirrored(int width) const { return {width - right, top, width - left, bottom}; }
  Rect moved(int x, int y) const { return {left + x, top + y, right + x, bottom + y}; }
};

FUSEGEN_SHARED Rect rect_of(Size size) { return {0, 0, size.width, size.height}; }

// Which kernel computes an item.
enum class Scheme { kBilinear, kBlockMean, kArea, kPillow, kWarp, kSampler };

constexpr unsigned bit_of(Scheme scheme) { return 1u << static_cast<int>(scheme); }

constexpr Scheme scheme_of(Method method) {
  return method == Method::kLinear   ? Scheme::kBilinear
         : method == Method::kBlock  ? Scheme::kBlockMean
         : method == Method::kArea   ? Scheme::kArea
         : method == Method::kPillow ? Scheme::kPillow
                                     : Scheme::kSampler;
}

// A bit for each scheme that a stage may use. Only those are compiled.
template <class Stage>
struct Schemes : Schemes<decltype(Stage::in)> {};

template <Color C>
struct Schemes<Load<C>> : std::integral_constant<unsigned, 0> {};

template <Color C>
struct Schemes<DeepLoad<C>> : std::integral_constant<unsigned, 0> {};

// An epilogue maps one channel at a time.
template <Luma Rule, int N, class In>
struct Schemes<ToGray<Rule, N, In>> : std::integral_constant<unsigned, 0> {};

template <Color C>
struct Schemes<Warp<C>> : std::integral_constant<unsigned, bit_of(Scheme::kWarp)> {};

constexpr unsigned schemes_of(Filter filter) {
  unsigned bits = 0;
  for (int i = 0; i < static_cast<int>(Method::kCount); ++i) {
    const Method method = static_cast<Method>(i);
    if (may_use(filter, method, false)) bits |= bit_of(scheme_of(method));
  }
  return bits;
}

template <Filter F, class In>
struct Schemes<Resize<F, In>>
    : std::integral_constant<unsigned,
                             Schemes<In>::value | (Resize<F, In>::kIsFloat ? 0 : schemes_of(F))> {};

enum : int { kMaxPads = 6 };

struct FlatGeometry {
  Scheme scheme;
  bool is_resampled;
  Region region;  // of the image: what is resampled
  Resampling resampling;
  PillowTables tables;
  double radius;  // of the filter
  Affine to_source;
  uint8_t warp_fill[3];  // in BGR order

  // The part of the output that is not padding. Its (x, y) is the resampled
  // (direction x + left, y + top).
  Rect content;
  int left, top, direction;
  // Where the input of each pad lies in the output.
  int pads;
  Rect padded[kMaxPads];

  void reframe(Size canvas, int x, int y) {
    content = content.moved(x, y).within(rect_of(canvas));
    left -= direction * x;
    top -= y;
    for (int k = 0; k < pads; ++k) padded[k] = padded[k].moved(x, y);
  }

  void mirror(int width) {
    content = content.mirrored(width);
    left += direction * (width - 1);
    direction = -direction;
    for (int k = 0; k < pads; ++k) padded[k] = padded[k].mirrored(width);
  }

  // The content, in the resampled image.
  Rect shown() const { return (direction < 0 ? content.mirrored(1) : content).moved(left, top); }

  // Crops that came before become the region.
  void resample(Scheme how, Size from, Size to) {
    if (is_resampled || direction < 0 || !content.equals(rect_of(from))) scheme = Scheme::kSampler;
    if (scheme == Scheme::kSampler) return;
    scheme = how;
    is_resampled = true;
    region = {region.left + left, region.top + top, from.width, from.height};
    content = rect_of(to);
    left = top = 0;
    for (int k = 0; k < pads; ++k) padded[k] = content;
  }
};

// Without a resize, bilinear at a scale of 1 is a copy.
template <Color C>
void trace(const Load<C>& stage, int32_t*, FlatGeometry& flat) {
  const Size size = stage.size;
  flat.scheme = Scheme::kBilinear;
  flat.region = {stage.left, stage.top, size.width, size.height};
  flat.resampling = {{size.width, size.width, 1},
                     {size.height, size.height, 1},
                     Method::kLinear,
                     false,
                     kFixedBits,
                     kFixedBits};
  flat.content = rect_of(size);
  flat.direction = 1;
}

// A stage with no overload below is left to the sampler.
template <class In, class T>
void trace(const StageBase<In, T>& stage, int32_t* tables, FlatGeometry& flat) {
  trace(stage.in, tables, flat);
  flat.scheme = Scheme::kSampler;
}

template <Color C>
void trace(const OverWhite<C>& stage, int32_t* tables, FlatGeometry& flat) {
  trace(stage.in, tables, flat);
  if (stage.has_alpha) flat.scheme = Scheme::kSampler;
}

template <class In>
void trace(const ToFloat<In>& stage, int32_t* tables, FlatGeometry& flat) {
  trace(stage.in, tables, flat);
}

template <Color C>
void trace(const ToFloat<DeepLoad<C>>& stage, int32_t* tables, FlatGeometry& flat) {
  trace(static_cast<const Load<C>&>(stage.in), tables, flat);
  flat.scheme = Scheme::kSampler;
}

template <class In>
void trace(const Swap<In>& stage, int32_t* tables, FlatGeometry& flat) {
  trace(stage.in, tables, flat);
}

template <Scaling S, class In>
void trace(const Normalize<S, In>& stage, int32_t* tables, FlatGeometry& flat) {
  trace(stage.in, tables, flat);
}

template <class In>
void trace(const Patches<In>& stage, int32_t* tables, FlatGeometry& flat) {
  trace(stage.in, tables, flat);
}

template <class In>
void trace(const Flip<In>& stage, int32_t* tables, FlatGeometry& flat) {
  trace(stage.in, tables, flat);
  if (stage.is_on) flat.mirror(stage.size.width);
}

template <class Function, class In>
void trace(const Map<Function, In>& stage, int32_t* tables, FlatGeometry& flat) {
  trace(stage.in, tables, flat);
}

template <class In>
void trace(const Crop<In>& stage, int32_t* tables, FlatGeometry& flat) {
  trace(stage.in, tables, flat);
  flat.reframe(stage.size, -stage.left, -stage.top);
}

template <Border B, class In>
void trace(const Pad<B, In>& stage, int32_t* tables, FlatGeometry& flat) {
  trace(stage.in, tables, flat);
  if (B != Border::kConstant ? !stage.is_identity() : flat.pads == kMaxPads) {
    flat.scheme = Scheme::kSampler;
  } else if (B == Border::kConstant) {
    flat.padded[flat.pads++] = rect_of(stage.in.size);
  }
  flat.reframe(stage.size, stage.left, stage.top);
}

template <Filter F, class In>
void trace(const Resize<F, In>& stage, int32_t* tables, FlatGeometry& flat) {
  trace(stage.in, tables, flat);
  const Method method = stage.resampling.method;
  if (method == Method::kCopy) return;
  flat.resample(stage.kIsFloat ? Scheme::kSampler : scheme_of(method), stage.in.size, stage.size);
  flat.resampling = stage.resampling;
  flat.radius = filter_radius(F);
  if (method == Method::kPillow && tables) flat.tables = tables_of(stage, tables);
}

template <Color C>
void trace(const Warp<C>& stage, int32_t* tables, FlatGeometry& flat) {
  trace(stage.in, tables, flat);
  flat.resample(Scheme::kWarp, stage.in.size, stage.size);
  flat.to_source = stage.to_source;
  for (int c = 0; c < stage.kChannels; ++c) {
    flat.warp_fill[C == Color::kRgb ? 2 - c : c] = stage.fill.channel[c];
  }
}

// `tables` is the stage's part of the workspace, or null if only the geometry is wanted.
template <class Stage>
FlatGeometry flattened(const Stage& stage, int32_t* tables) {
  FlatGeometry flat = {};
  trace(stage, tables, flat);
  return flat;
}

}  // namespace cuda
}  // namespace
}  // namespace fusegen

#endif
