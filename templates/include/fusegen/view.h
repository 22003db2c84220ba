// A view says where each value of an image's items lies in the output.
//
// The output is dense, and its axes are some order of the ten below. A row's number is split over
// three of them, a column's over three, and a frame's over two. Qwen2-VL's patches are
//
//   group, block y, block x, patch y (2), patch x (2), channel, frame (2), y (14), x (14)
//
// so row 45 is y 3 of patch y 1 of block y 1. An axis with no length takes what the others leave. A
// group that lacks frames repeats the last one, which also doubles a single image.
#ifndef FUSEGEN_VIEW_H_
#define FUSEGEN_VIEW_H_

#include "stages.h"

namespace fusegen {
namespace FUSEGEN_PRIVATE {

// kChw and kHwc are the views of one item for each image, which CUDA has its own code for.
enum class Layout { kChw, kHwc, kStrided };

enum class Dim { kItem, kGroup, kFrame, kBlockY, kPatchY, kY, kBlockX, kPatchX, kX, kChannel };
enum : int { kDims = 10, kMaxRowRank = 6 };

inline Dim dim_of(double number) { return static_cast<Dim>(static_cast<int>(number)); }

struct OutputView {
  struct {
    Dim dim;
    double length;
  } axes[kDims];  // from the outermost to the innermost
  // If not 0, how many values each item of each frame has room for. Zeros fill the rest.
  double room;
  // The result's shape after its first axis, up to a 0, and the least length of that axis.
  double row_shape[kMaxRowRank], min_rows;
};

// A coordinate over its three axes, from the finest on. Strides count values.
struct Split {
  int fine, middle;
  ptrdiff_t strides[3];

  FUSEGEN_SHARED ptrdiff_t offset(int i) const {
    const unsigned cell = static_cast<unsigned>(i) / fine, block = cell / middle;
    return (i - cell * fine) * strides[0] + (cell - block * middle) * strides[1] +
           block * strides[2];
  }
};

struct Strides {
  Split x, y;
  ptrdiff_t channel, copy;
  int copies;  // of each value
};

// Where one item of one frame goes.
struct Destination {
  size_t offset;
  Strides strides;
};

// The place of one image in a batch of kChw or kHwc.
inline Destination plain_destination(Layout layout, Size size, int channels, size_t index) {
  const ptrdiff_t area = static_cast<ptrdiff_t>(size.width) * size.height;
  const ptrdiff_t pixel = layout == Layout::kChw ? 1 : channels;
  const Split x = {size.width, 1, {pixel, 0, 0}}, y = {size.height, 1, {pixel * size.width, 0, 0}};
  return {index * area * channels, {x, y, layout == Layout::kChw ? area : 1, 0, 1}};
}

// A view, for items of one size.
class Arrangement {
 public:
  // 0 if the size is not whole patches, if an item overflows its room, or past kMaxValues.
  double values = 0;
  size_t gap = 0;  // the zeros that follow each item
  int padded_frames = 0;

  static constexpr double kMaxValues = 281474976710655.;  // A CUDA launch has 48 bits.

  FUSEGEN_NOINLINE Arrangement(const OutputView& view, Size size, int channels, int items,
                               int frames)
      : frames_(frames) {
    double lengths[kDims];
    for (const auto& axis : view.axes) lengths[static_cast<int>(axis.dim)] = axis.length;
    const auto share = [&](Dim first, Dim last, double total) {
      double given = 1, *rest = lengths;
      for (int i = static_cast<int>(first); i <= static_cast<int>(last); ++i) {
        if (lengths[i] == 0)
          rest = lengths + i;
        else
          given *= lengths[i];
      }
      *rest = std::ceil(total / given);
      return *rest * given;
    };
    share(Dim::kItem, Dim::kItem, items);
    share(Dim::kChannel, Dim::kChannel, channels);
    const double all_frames = share(Dim::kGroup, Dim::kFrame, frames);
    if (share(Dim::kBlockY, Dim::kY, size.height) != size.height ||
        share(Dim::kBlockX, Dim::kX, size.width) != size.width || !(all_frames <= INT32_MAX)) {
      return;
    }
    const double filled = static_cast<double>(size.width) * size.height * channels;
    const double room = view.room != 0 ? view.room : filled;
    if (!(room >= filled && room * items * all_frames <= kMaxValues)) return;

    // With a room, the seven axes of pixels are the innermost.
    ptrdiff_t strides[kDims], stride = 1;
    for (int i = kDims - 1; i >= 0; --i) {
      if (i == 2 && view.room != 0) stride = static_cast<ptrdiff_t>(room);
      const int dim = static_cast<int>(view.axes[i].dim);
      strides[dim] = stride;
      stride *= static_cast<ptrdiff_t>(lengths[dim]);
    }
    const auto split = [&](Dim finest) -> Split {
      const int i = static_cast<int>(finest);
      return {static_cast<int>(lengths[i]),
              static_cast<int>(lengths[i - 1]),
              {strides[i], strides[i - 1], strides[i - 2]}};
    };
    frame_ = split(Dim::kFrame);
    strides_ = {split(Dim::kX), split(Dim::kY), strides[static_cast<int>(Dim::kChannel)],
                frame_.strides[0], 1};
    values = static_cast<double>(stride);
    gap = static_cast<size_t>(room - filled);
    padded_frames = static_cast<int>(all_frames);
  }

  Destination locate(int frame, int item) const {
    // The item's axis comes just before the frame's two.
    Destination place = {static_cast<size_t>(frame_.offset(frame) + item * frame_.strides[2]),
                         strides_};
    if (frame == frames_ - 1) place.strides.copies = padded_frames - frame;
    return place;
  }

 private:
  int frames_;
  Split frame_ = {};
  Strides strides_ = {};
};

}  // namespace FUSEGEN_PRIVATE
}  // namespace fusegen

#endif
