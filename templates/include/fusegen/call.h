// What a call computes and where it goes, which is the same on every device.
//
// A generated Pipeline has these. SingleItem has the defaults.
//
//   describe(image, at)   the stages of one item
//   finish(stage, canvas)       pads them to the size of the batch, if kPadsItems, and encodes them
//   count(source, at)     how many items an image has; 0 if the model refuses its size
//   view(size, at)        where items of that size go, if kLayout is kStrided
//   head(image, at), tail(head, image, at)
//                               with kSharesHead, the two halves of `describe`; the head has a
//                               resize, gives bytes, and is the same for every item
#ifndef FUSEGEN_CALL_H_
#define FUSEGEN_CALL_H_

#include <cstring>

#include "alpha.h"
#include "formula.h"
#include "pointwise.h"
#include "scipy_warp.h"
#include "view.h"

namespace fusegen {
namespace FUSEGEN_PRIVATE {

enum : int { kMaxItems = 1 << 16 };

// What formulas know besides the image.
struct ItemIndex {
  int item, frames;
};

struct SingleItem {
  // kTakesClips: the images of a call are the frames of one clip. kStacks: each image, or the clip,
  // has its own place on a new first axis. kHasFill: there is a value to pad smaller items with.
  enum : bool {
    kTakesClips = false,
    kStacks = false,
    kPadsItems = true,
    kHasFill = true,
    kSharesHead = false
  };

  double count(Extent, ItemIndex) const { return 1; }
  OutputView view(Extent, ItemIndex) const { return {}; }
  int zero_byte() const { return 0; }  // of a 0 as it is stored
};

inline fusegen_box box_of(const fusegen_image& image) {
  const Extent whole = extent_of(image);
  return image.has_box ? image.box : fusegen_box{0, 0, whole.width, whole.height};
}

// Whether two images make the same stage, but for its pointers.
inline bool have_same_layout(const fusegen_image& a, const fusegen_image& b) {
  const fusegen_box box = box_of(a), other = box_of(b);
  return a.width == b.width && a.height == b.height && a.format == b.format && a.depth == b.depth &&
         a.matrix == b.matrix && a.full_range == b.full_range && a.strides[0] == b.strides[0] &&
         a.strides[1] == b.strides[1] && a.third_stride == b.third_stride &&
         !std::memcmp(a.pixel_strides, b.pixel_strides, sizeof a.pixel_strides) &&
         a.channel_stride == b.channel_stride && box.x0 == other.x0 && box.y0 == other.y0 &&
         box.x1 == other.x1 && box.y1 == other.y1;
}

// The images of one call.
struct Images {
  const fusegen_image* first;
  size_t count;

  const fusegen_image* begin() const { return first; }
  const fusegen_image* end() const { return first + count; }
};

template <class Pipeline>
using StageOf = decltype(std::declval<Pipeline>().finish(
    std::declval<Pipeline>().describe({}, ItemIndex{}), {}));

// Gives the size of one item, and how many the image has.
template <class Pipeline>
FUSEGEN_NOINLINE fusegen_status measure_item(const Pipeline& pipeline, const fusegen_image& image,
                                             ItemIndex at, Size* size, int* items) {
  const auto stage = pipeline.describe(image, at);
  if (!first_stage(stage).is_accepted) return FUSEGEN_BAD_IMAGE;
  const fusegen_box box = box_of(image);
  const auto is_length = [](double length) { return length > 0 && length <= DBL_MAX; };
  if (!is_length(box.x1 - box.x0) || !is_length(box.y1 - box.y0)) return FUSEGEN_BAD_BOX;
  if (first_stage(stage).size.is_empty()) return FUSEGEN_BAD_BOX;
  const double count = pipeline.count(extent_of(first_stage(stage).size), at);
  if (!(count >= 1 && count <= double{kMaxItems}) || stage.size.is_empty())
    return FUSEGEN_BAD_GEOMETRY;
  *size = stage.size;
  *items = static_cast<int>(count);
  return FUSEGEN_OK;
}

// What a device computes in one go: every item of some images.
template <Layout L, class Describe, class Locate>
struct Work {
  static constexpr Layout kLayout = L;
  Images images;
  int items;
  Describe describe;  // (image, item) gives the stage
  Locate locate;      // (the image's index, item, the stage's size) gives the Destination
  void* output;
};

template <Layout L, class Describe, class Locate>
Work<L, Describe, Locate> work_of(Images images, int items, Describe describe, Locate locate,
                                  void* output) {
  return {images, items, describe, locate, output};
}

// One image to one dense tensor.
template <Layout L, class Stage>
auto work_of(const fusegen_image& image, const Stage& stage, void* output) {
  const auto locate = [](size_t, int, Size size) {
    return plain_destination(L, size, Stage::kChannels, 0);
  };
  return work_of<L>(
      {&image, 1}, 1, [&stage](const fusegen_image&, int) { return stage; }, locate, output);
}

// The images of one call, checked. A unit is one image, one clip, or a whole batch of single items.
template <class Pipeline>
class CallLayout {
  enum : bool {
    kIsPlain = Pipeline::kLayout != Layout::kStrided,
    kIsOneUnit = kIsPlain || Pipeline::kTakesClips
  };
  enum : int { kChannels = StageOf<Pipeline>::kChannels };

 public:
  fusegen_status status = FUSEGEN_OK;
  Size canvas = {0, 0};  // the largest item, or the size that the caller asks for
  size_t items = 0;
  // The result is `rows` of `row_shape`. Stacked, each unit has `unit_rows` of them.
  size_t rows = 0, unit_rows = 0, row_values = 1;
  double row_shape[kMaxRowRank] = {};

  // There is at least one image. `tensor` may be null.
  FUSEGEN_NOINLINE CallLayout(const Pipeline& pipeline, Images images, const fusegen_tensor* tensor)
      : pipeline_(pipeline),
        images_(images),
        frames_(kIsOneUnit ? static_cast<int>(images.count) : 1) {
    if (!images.first || images.count > INT32_MAX) status = FUSEGEN_BAD_ARGUMENT;
    for (size_t i = 0; !status && i < units(); ++i) status = check_items(unit_images(i));
    if (!status) status = choose_canvas(tensor);
    for (size_t i = 0; !status && i < units(); ++i)
      status = kIsPlain ? add_plain_rows() : add_rows(unit_at(i), i == 0);
    if (Pipeline::kStacks) rows = unit_rows * units();
    if (!status && static_cast<double>(rows) * row_values > Arrangement::kMaxValues)
      status = FUSEGEN_BAD_GEOMETRY;
  }

  size_t units() const { return kIsOneUnit ? 1 : images_.count; }
  size_t values() const { return rows * row_values; }

  // The bytes of the largest head.
  size_t shared_bytes() const { return shared_bytes(SharesHead{}); }

  // Calls compute(work) in order, until it fails, and zero(offset, values) for each part of the
  // output that is left. Heads go to `shared`, as SharedLayout, one after another.
  template <Layout SharedLayout, class Compute, class Zero>
  fusegen_status each_work(void* output, uint8_t* shared, const Compute& compute,
                           const Zero& zero) const {
    size_t offset = 0;
    for (size_t i = 0; i < units(); ++i) {
      Unit unit = unit_at(i);
      unit.offset = offset;
      if (const fusegen_status failure =
              compute_unit<SharedLayout>(SharesHead{}, unit, output, shared, compute))
        return failure;
      if (kIsPlain) break;
      const OutputView view = view_for(unit.size);
      const size_t used = static_cast<size_t>(arranged(unit.size, unit.items).values);
      const size_t all = (Pipeline::kStacks ? unit_rows : rows_for(used, view)) * row_values;
      if (view.room != 0) each_gap(unit, zero);
      if (used < all) zero(offset + used, all - used);
      offset += all;
    }
    return FUSEGEN_OK;
  }

 private:
  using SharesHead = std::integral_constant<bool, Pipeline::kSharesHead>;

  struct Unit {
    Images images;
    int items;
    Size size;  // of its first item, as it is stored
    size_t offset;
  };

  Images unit_images(size_t i) const { return kIsOneUnit ? images_ : Images{images_.first + i, 1}; }
  ItemIndex at(int item) const { return {item, frames_}; }

  Unit unit_at(size_t i) const {
    Unit unit = {unit_images(i), 1, canvas, 0};
    Size own = {};
    if (!kIsPlain) measure_item(pipeline_, *unit.images.first, at(0), &own, &unit.items);
    if (!Pipeline::kPadsItems) unit.size = own;
    return unit;
  }

  OutputView view_for(Size size) const { return pipeline_.view(extent_of(size), at(0)); }

  Arrangement arranged(Size size, int unit_items) const {
    return {view_for(size), size, kChannels, unit_items, frames_};
  }

  fusegen_status check_items(Images unit) {
    Size first = {};
    int first_count = 0;
    for (const fusegen_image& image : unit) {
      if (&image != unit.first && have_same_layout(image, (&image)[-1])) continue;
      for (int item = 0, count = 1; item < count; ++item) {
        Size size = {};
        if (const fusegen_status failure = measure_item(pipeline_, image, at(item), &size, &count))
          return failure;
        if (!first_count) first = size, first_count = count;
        if (Pipeline::kTakesClips && (count != first_count || image.width != unit.first->width ||
                                      image.height != unit.first->height))
          return FUSEGEN_BAD_IMAGE;
        const bool is_like_first = size.width == first.width && size.height == first.height;
        if (!Pipeline::kPadsItems &&
            !(view_for(size).room != 0 ? arranged(size, count).values > 0 : is_like_first))
          return FUSEGEN_BAD_GEOMETRY;
        canvas = {maximum(canvas.width, size.width), maximum(canvas.height, size.height)};
        smallest_ = {minimum(smallest_.width, size.width), minimum(smallest_.height, size.height)};
      }
    }
    items += kIsPlain ? unit.count : first_count;
    return FUSEGEN_OK;
  }

  fusegen_status choose_canvas(const fusegen_tensor* tensor) {
    const Size needed = canvas;
    if (tensor && (tensor->width || tensor->height)) {
      canvas = checked(extent_of(Size{tensor->width ? tensor->width : needed.width,
                                      tensor->height ? tensor->height : needed.height}));
      if (canvas.is_empty() || !Pipeline::kPadsItems) return FUSEGEN_BAD_ARGUMENT;
    }
    if (needed.width > canvas.width || needed.height > canvas.height) return FUSEGEN_SMALL_OUTPUT;
    const bool pads = smallest_.width < canvas.width || smallest_.height < canvas.height;
    return pads && Pipeline::kPadsItems && !Pipeline::kHasFill ? FUSEGEN_BAD_GEOMETRY : FUSEGEN_OK;
  }

  size_t rows_for(size_t used, const OutputView& view) const {
    return maximum(divide_up(used, row_values), static_cast<size_t>(view.min_rows));
  }

  fusegen_status add_plain_rows() {
    const int channels = Pipeline::kLayout == Layout::kChw ? 0 : 2, height = channels == 0;
    row_shape[channels] = kChannels;
    row_shape[height] = canvas.height;
    row_shape[height + 1] = canvas.width;
    row_values = static_cast<size_t>(canvas.width) * canvas.height * kChannels;
    rows = images_.count;
    return FUSEGEN_OK;
  }

  // Every unit must have the same shape of row.
  fusegen_status add_rows(const Unit& unit, bool is_first) {
    const OutputView view = view_for(unit.size);
    double row = 1;
    for (int i = 0; i < kMaxRowRank; ++i) {
      if (!is_first && row_shape[i] != view.row_shape[i]) return FUSEGEN_BAD_GEOMETRY;
      row_shape[i] = view.row_shape[i];
      row *= row_shape[i] != 0 ? row_shape[i] : 1;
    }
    const double used = arranged(unit.size, unit.items).values, limit = Arrangement::kMaxValues;
    if (!(used > 0 && row >= 1 && view.min_rows >= 0 && row * maximum(view.min_rows, 1.) <= limit))
      return FUSEGEN_BAD_GEOMETRY;
    row_values = static_cast<size_t>(row);
    const size_t own = rows_for(static_cast<size_t>(used), view);
    unit_rows = maximum(unit_rows, own);
    rows += own;
    return FUSEGEN_OK;
  }

  template <class Zero>
  void each_gap(const Unit& unit, const Zero& zero) const {
    for (int piece = 0; piece < frames_ * unit.items; ++piece) {
      const int frame = piece / unit.items, item = piece % unit.items;
      const Size size = pipeline_.describe(unit.images.first[frame], at(item)).size;
      const Arrangement arrangement = arranged(size, unit.items);
      const Destination place = arrangement.locate(frame, item);
      const size_t filled = static_cast<size_t>(size.width) * size.height * kChannels;
      for (int k = 0; arrangement.gap && k < place.strides.copies; ++k)
        zero(unit.offset + place.offset + k * place.strides.copy + filled, arrangement.gap);
    }
  }

  // For work whose first image is that frame of the unit.
  auto locator(const Unit& unit, size_t first) const {
    return [this, &unit, first](size_t frame, int item, Size size) {
      if (kIsPlain) return plain_destination(Pipeline::kLayout, size, kChannels, frame);
      Destination place = arranged(size, unit.items).locate(static_cast<int>(first + frame), item);
      place.offset += unit.offset;
      return place;
    };
  }

  // These two are outside compute_unit, so that a Work has one type, whatever computes it.
  auto describer() const {
    return [this](const fusegen_image& image, int item) {
      return pipeline_.finish(pipeline_.describe(image, at(item)), extent_of(canvas));
    };
  }

  template <Color C>
  auto tail_describer(const fusegen_image& image) const {
    return [this, &image](const fusegen_image& head, int item) {
      return pipeline_.finish(pipeline_.tail(load<C>(head), image, at(item)), extent_of(canvas));
    };
  }

  template <Layout, class Compute>
  fusegen_status compute_unit(std::false_type, const Unit& unit, void* output, uint8_t*,
                              const Compute& compute) const {
    return compute(
        work_of<Pipeline::kLayout>(unit.images, unit.items, describer(), locator(unit, 0), output));
  }

  template <Layout L, class Compute>
  fusegen_status compute_unit(std::true_type, const Unit& unit, void* output, uint8_t* shared,
                              const Compute& compute) const {
    for (size_t frame = 0; frame < unit.images.count; ++frame) {
      const fusegen_image& image = unit.images.first[frame];
      const auto head = pipeline_.head(image, at(0));
      if (const fusegen_status failure = compute(work_of<L>(image, head, shared))) return failure;

      // As "BGR", a load leaves the channels in the head's order.
      constexpr bool kIsGray = decltype(head)::kChannels == 1;
      fusegen_image stored = {};
      stored.planes[0] = shared;
      stored.width = head.size.width;
      stored.height = head.size.height;
      stored.format = kIsGray ? FUSEGEN_GRAY : FUSEGEN_BGR;
      if (L == Layout::kChw && !kIsGray) {
        stored.strides[0] = stored.width;
        stored.pixel_strides[0] = 1;
        stored.channel_stride = static_cast<ptrdiff_t>(stored.width) * stored.height;
      }
      const auto describe = tail_describer<(kIsGray ? Color::kGray : Color::kBgr)>(image);
      const auto work = work_of<Pipeline::kLayout>({&stored, 1}, unit.items, describe,
                                                   locator(unit, frame), output);
      if (const fusegen_status failure = compute(work)) return failure;
    }
    return FUSEGEN_OK;
  }

  size_t shared_bytes(std::false_type) const { return 0; }

  size_t shared_bytes(std::true_type) const {
    size_t most = 0;
    for (const fusegen_image& image : images_) {
      const auto head = pipeline_.head(image, at(0));
      most =
          maximum(most, static_cast<size_t>(head.size.width) * head.size.height * head.kChannels);
    }
    return most;
  }

  const Pipeline& pipeline_;
  const Images images_;
  const int frames_;
  Size smallest_ = {kMaxSide, kMaxSide};
};

}  // namespace FUSEGEN_PRIVATE
}  // namespace fusegen

#endif
