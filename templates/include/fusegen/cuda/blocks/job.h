// What the block kernels share. A block owns a tile of the output. A Resampler computes the part of
// it that is content, as 8-bit levels, and this writes the rest. A Resampler is made from a
// FlatGeometry, and has:
//
//   kWarps, kTileWidth       the block, and its tile
//   tile_height(blocks)      its choice, given how many blocks the tallest tile would make
//   shared_bytes(height)
//   run(reader, part, writer)   called by all threads of a block, or by none
#ifndef FUSEGEN_CUDA_BLOCKS_JOB_H_
#define FUSEGEN_CUDA_BLOCKS_JOB_H_

#include "../launch.h"
#include "../output.h"
#include "epilogue.h"
#include "readers.h"

// Its size is given at the launch.
extern __shared__ int4 fusegen_shared_memory[];

namespace fusegen {
namespace {
namespace cuda {

template <class T>
FUSEGEN_DEVICE T* shared_memory() {
  return reinterpret_cast<T*>(::fusegen_shared_memory);
}

FUSEGEN_DEVICE int lane() { return static_cast<int>(threadIdx.x); }
FUSEGEN_DEVICE int warp_index() { return static_cast<int>(threadIdx.y); }

// A tile's content.
struct Part : Rect {
  int tile_left, tile_top;
  int to_column, to_row, direction;  // from the output to the resampled image

  // Positions outside the part repeat its edge, so that whatever is read for them exists.
  FUSEGEN_DEVICE int column(int x) const {
    return direction * clamped(x, left, right - 1) + to_column;
  }
  FUSEGEN_DEVICE int row(int y) const { return clamped(y, top, bottom - 1) + to_row; }
};

// For resamplers that keep one Row for each row of a tile in shared memory.
template <class Row, int Warps, int RowsPerWarp>
struct SharesRows {
  enum : int { kWarps = Warps, kRows = RowsPerWarp, kTileHeight = Warps * RowsPerWarp };
  static_assert(int{kTileHeight} <= kWarpThreads, "one warp works out the rows");

  static int tile_height(int64_t) { return kTileHeight; }
  static size_t shared_bytes(int) { return kTileHeight * sizeof(Row); }

  // Returns this warp's rows, which are there after the next barrier.
  template <class RowAt>
  FUSEGEN_DEVICE static const Row* share_rows(const Part& part, const RowAt& row_at) {
    Row* const rows = shared_memory<Row>();
    if (warp_index() == 0 && lane() < kTileHeight)
      rows[lane()] = row_at(part.row(part.tile_top + lane()));
    return rows + warp_index() * kRows;
  }
};

template <Layout L, class T, int N>
using BlockOutput = Output<L, T, N, uint32_t>;

// Takes a pixel's levels in the reader's order to the output's values.
template <Layout L, class T, int N, class Epilogue>
struct Writer : BlockOutput<L, T, N> {
  using Values = Pixel<T, N>;
  const Epilogue& epilogue;
  bool reverses, stores_pairs;

  FUSEGEN_DEVICE Writer(const BlockOutput<L, T, N>& output, const Epilogue& how, bool reversed,
                        bool in_pairs)
      : BlockOutput<L, T, N>(output), epilogue(how), reverses(reversed), stores_pairs(in_pairs) {}

  // level_of(c) is a whole number from 0 to 255, of any type.
  template <class LevelOf>
  FUSEGEN_DEVICE Values values(const LevelOf& level_of) const {
    float level[N];
    FUSEGEN_UNROLL
    for (int c = 0; c < N; ++c) level[c] = static_cast<float>(level_of(c));
    return each_channel<Values>([&](int c) {
      return static_cast<T>(
          epilogue.template at<false>(reverses ? level[N - 1 - c] : level[c], c, kNoPad));
    });
  }
};

template <class Resampler, class Reader, Layout L, class T, class Epilogue>
struct BlockJob {
  enum : int {
    kPlanes = Reader::kPlanes,
    kThreads = Resampler::kWarps * kWarpThreads,
    kMinBlocks = 0,  // None. Given one, ptxas takes all the registers that it allows.
    kChannels = Reader::kChannels,
    kPads = Epilogue::kPads > 0 ? int{Epilogue::kPads} : 1
  };

  struct Shape {
    Resampler resampler;
    typename Reader::Strides strides;
    Rect content, padded[kPads];
    int left, top, direction;
  };

  template <class Cursor>
  static Shape shape_of(const Cursor& item) {
    const FlatGeometry& flat = item.flat;
    Shape shape = {
        Resampler(flat), Reader::strides_of(item.source), flat.content, {}, flat.left, flat.top,
        flat.direction};
    for (int k = 0; k < flat.pads; ++k) shape.padded[k] = flat.padded[k];
    return shape;
  }

  T* output;
  Size size;
  Strides strides;
  Epilogue epilogue;
  Pixel<T, kChannels> fills[kPads];
  int tile_height, stores_pairs;

  BlockJob(T* tensor, Size canvas, const Strides& view, const Epilogue& how)
      : output(tensor), size(canvas), strides(view), epilogue(how), fills(), tile_height() {
    for (int i = 0; i < kPads * kChannels; ++i) {
      const int pad = i / kChannels, c = i % kChannels;
      fills[pad].channel[c] = static_cast<T>(epilogue.template at<true>(0, c, pad));
    }
    stores_pairs = L != Layout::kStrided && size.width % 2 == 0 &&
                   reinterpret_cast<uintptr_t>(output) % (2 * sizeof(T)) == 0;
  }

  Grid configure(const Batch<BlockJob>& batch) {
    const int columns = divide_up<int>(size.width, Resampler::kTileWidth);
    const auto shared_bytes = [&] {
      size_t most = 0;
      for (int i = 0; i < batch.shapes; ++i)
        most = maximum(most, batch.shape(i).resampler.shared_bytes(tile_height));
      return most;
    };
    const int rows = divide_up<int>(size.height, Resampler::kTileHeight);
    tile_height = Resampler::tile_height(int64_t{columns} * rows * batch.items);
    while (tile_height > 1 && shared_bytes() > kMaxSharedBytes) tile_height /= 2;
    return {columns, divide_up(size.height, tile_height), shared_bytes()};
  }

  FUSEGEN_DEVICE void run(const Shape& shape, const Item<kPlanes>& item) const {
    const int left = static_cast<int>(blockIdx.x) * Resampler::kTileWidth;
    const int top = static_cast<int>(blockIdx.y) * tile_height;
    const Rect tile =
        Rect{left, top, left + Resampler::kTileWidth, top + tile_height}.within(rect_of(size));
    Part part;
    static_cast<Rect&>(part) = tile.within(shape.content);
    part.tile_left = left;
    part.tile_top = top;
    part.to_column = shape.left;
    part.to_row = shape.top;
    part.direction = Epilogue::kFlips ? shape.direction : 1;

    const BlockOutput<L, T, kChannels> tensor(output + item.offset(), size, strides);
    if (!part.equals(tile)) write_padding(shape, tile, tensor);
    if (part.is_empty()) return;
    const Reader reader(shape.strides, item.planes);
    const bool reverses = reader.is_reversed() != bool{Epilogue::kReverses};
    shape.resampler.run(
        reader, part, Writer<L, T, kChannels, Epilogue>(tensor, epilogue, reverses, stores_pairs));
  }

  FUSEGEN_DEVICE void write_padding(const Shape& shape, const Rect& tile,
                                    const BlockOutput<L, T, kChannels>& tensor) const {
    FUSEGEN_KEEP_LOOP
    for (int x = tile.left + lane(); x < tile.right; x += kWarpThreads) {
      FUSEGEN_KEEP_LOOP
      for (int y = tile.top + warp_index(); y < tile.bottom; y += Resampler::kWarps) {
        if (shape.content.has_column(x) && shape.content.has_row(y)) continue;
        // The last pad that covers a pixel decides it.
        auto fill = fills[0];
        FUSEGEN_UNROLL
        for (int k = 1; k < kPads; ++k) {
          if (!shape.padded[k].has_column(x) || !shape.padded[k].has_row(y)) fill = fills[k];
        }
        tensor.store(y, x, fill);
      }
    }
  }
};

}  // namespace cuda
}  // namespace
}  // namespace fusegen

#endif
