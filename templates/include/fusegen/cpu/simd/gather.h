// Gathers the taps of a horizontal pass with 16-byte loads and shuffles, never pixel by pixel.
//
// Output columns go in groups of kWords. One gather gives, for each channel, a vector with two
// neighbouring source bytes for each column of the group. Wider filters gather again further on.
#ifndef FUSEGEN_CPU_SIMD_GATHER_H_
#define FUSEGEN_CPU_SIMD_GATHER_H_

#include "../rows.h"
#include "vectors.h"

namespace fusegen {
namespace FUSEGEN_PRIVATE {
namespace cpu {
namespace simd {

// A gather starts at the first group. `gather(tap, registers)` gives taps `tap` and `tap` + 1.
//
// This one reads interleaved pixels. Each lane of a load serves two columns, whose taps start at
// pixels a and b, and transpose_to_planes joins four loads:
//
//   .. Ba Ga Ra Ba+1 Ga+1 Ra+1 .. Bb Gb Rb ..  ->  Ba Ba+1 Bb Bb+1  Ga .. Gb+1  Ra .. Rb+1  0 0 0 0
template <bool ByHalves>
struct PixelGather : StatelessGather {
  static constexpr int kChannels = 3, kOffsets = kLanes * (ByHalves ? 2 : 1);
  const uint8_t* pixels;
  const uint32_t* offset;
  const uint8_t* shuffles;
  int step;
  ptrdiff_t lookahead;

  FUSEGEN_SIMD_INLINE void begin(Registers&) const {
    FUSEGEN_SIMD_UNROLL
    for (int i = 0; i < 4; i += 2) prefetch(pixels + offset[i * kOffsets], lookahead);
  }

  FUSEGEN_SIMD_INLINE Planes<3> operator()(int tap, Registers&) const {
    const uint8_t* base = pixels + tap * step;
    Ints v[4];
    FUSEGEN_SIMD_UNROLL
    for (int i = 0; i < 4; ++i) {
      const uint32_t* at = offset + i * kOffsets;
      v[i] = ByHalves ? shuffle(load_halves(base, at), load(shuffles))
                      : shuffle(load_lanes(base, at), load(shuffles + i * kBytes));
    }
    return transpose_to_planes(v);
  }

  // The same columns of another row.
  PixelGather moved(ptrdiff_t bytes) const {
    return {{}, pixels + bytes, offset, shuffles, step, lookahead};
  }

  FUSEGEN_SIMD_INLINE void advance() {
    offset += 4 * kOffsets;
    if (!ByHalves) shuffles += 4 * kBytes;  // by halves, they are all the same
  }
};

// Reads separate planes. Each load serves 8 / `loads` columns of a lane and zeroes the others, so
// the results are joined with OR. With two loads, and taps that start at pixels a to h:
//
//   load 0  ->  a a+1 b b+1 c c+1 d d+1  0 0   0 0   0 0   0 0
//   load 1  ->  0 0   0 0   0 0   0 0    e e+1 f f+1 g g+1 h h+1
template <int Channels, bool OneLoad = false>
struct PlaneGather : StatelessGather {
  static constexpr int kChannels = Channels;
  Row<const uint8_t> row;
  const uint32_t* offset;
  const uint8_t* shuffles;
  int loads;
  ptrdiff_t lookahead;

  FUSEGEN_SIMD_INLINE Planes<Channels> operator()(int tap, Registers&) const {
    Planes<Channels> result;
    FUSEGEN_SIMD_UNROLL
    for (int c = 0; c < Channels; ++c) result.plane[c] = part(c, tap, 0);
    for (int i = 1; !OneLoad && i < loads; ++i) {
      FUSEGEN_SIMD_UNROLL
      for (int c = 0; c < Channels; ++c) result.plane[c] = bit_or(result.plane[c], part(c, tap, i));
    }
    return result;
  }

  FUSEGEN_SIMD_INLINE Ints part(int c, int tap, int i) const {
    return shuffle(load_lanes(row.plane(c) + tap, offset + i * kLanes),
                   load(shuffles + i * kBytes));
  }

  FUSEGEN_SIMD_INLINE void advance() {
    if (lookahead) {
      FUSEGEN_SIMD_UNROLL
      for (int c = 0; c < Channels; ++c) prefetch(row.plane(c) + *offset, lookahead);
    }
    offset += loads * kLanes;
    shuffles += loads * kBytes;
  }
};

// The load offsets and the shuffles of each group of columns.
class GatherTable {
 public:
  const int groups;

  GatherTable(int width, int pixel_step, Arena& arena)
      : groups(divide_up(width, kWords)),
        step_(pixel_step),
        offsets_(arena.take<uint32_t>(static_cast<size_t>(groups) * kWords)),
        shuffles_(
            arena.take<uint8_t>(static_cast<size_t>(groups) * kBytes * (step_ == 1 ? 8 : 4))) {}

  // `first` is each column's first tap, and goes on to the end of the last group.
  FUSEGEN_NOINLINE void prepare(const int* first, int /*pairs*/) {
    step_ == 1 ? prepare_planar(first) : prepare_interleaved(first);
  }

  // Calls use(gather). Interleaved channels come in memory order. The gather prefetches `lookahead`
  // bytes further on.
  template <class Use>
  void with_gather(Row<const uint8_t> from, int channels, ptrdiff_t lookahead, Use&& use) const {
    if (channels == 1) return with_gray_gather(from, lookahead, use);
    if (step_ == 1 && loads_ == 1)
      return use(PlaneGather<3, true>{{}, from, offsets_, shuffles_, 1, lookahead});
    if (step_ == 1) return use(PlaneGather<3>{{}, from, offsets_, shuffles_, loads_, lookahead});
    with_pixel_gather(from.first, lookahead, 0, use);
  }

  template <class Use>
  void with_gray_gather(Row<const uint8_t> from, ptrdiff_t lookahead, Use&& use) const {
    use(PlaneGather<1>{{}, from, offsets_, shuffles_, loads_, lookahead});
  }

  template <class Use>
  void with_pixel_gather(const uint8_t* pixels, ptrdiff_t lookahead, ptrdiff_t group,
                         Use&& use) const {
    if (by_halves_) {
      return use(PixelGather<true>{
          {}, pixels, offsets_ + group * 8 * kLanes, shuffles_, step_, lookahead});
    }
    use(PixelGather<false>{{},
                           pixels,
                           offsets_ + group * 4 * kLanes,
                           shuffles_ + group * 4 * kBytes,
                           step_,
                           lookahead});
  }

 private:
  static int lowest(const int* first, int n) {
    int low = first[0];
    for (int i = 1; i < n; ++i) low = minimum(low, first[i]);
    return low;
  }

  // Whether each run of n columns finds its bytes in one lane. A column needs `bytes` of them.
  bool runs_fit(const int* first, int n, int bytes) const {
    int widest = 0;
    for (int x = 0; x < groups * kWords; x += n) {
      const int low = lowest(first + x, n);
      for (int i = 0; i < n; ++i) widest = maximum(widest, first[x + i] - low);
    }
    return widest * step_ + bytes <= 16;
  }

  // Calls visit(columns, shuffle) for each lane of each load, in the order of the tables.
  template <class Visit>
  void each_lane_of_each_load(const int* first, Visit&& visit) {
    uint8_t* shuffle = shuffles_;
    const int run = 8 / loads_;
    for (int x = 0; x < groups * kWords; x += kWords) {
      for (int load = 0; load < loads_; ++load) {
        for (int lane = 0; lane < kLanes; ++lane, shuffle += 16) {
          visit(first + x + 8 * lane + run * load, run * load, shuffle);
        }
      }
    }
  }

  void prepare_interleaved(const int* first) {
    by_halves_ = !runs_fit(first, 2, step_ + 3);
    uint32_t* offset = offsets_;
    each_lane_of_each_load(first, [&](const int* column, int, uint8_t* shuffle) {
      const int low = minimum(column[0], column[1]);
      uint32_t a = (column[0] - low) * step_, b = (column[1] - low) * step_;
      if (by_halves_) {
        *offset++ = column[0] * step_;
        *offset++ = column[1] * step_;
        a = 0, b = 8;
      } else {
        *offset++ = low * step_;
      }
      const uint32_t taps = a | (a + step_) << 8 | b << 16 | (b + step_) << 24;
      const uint32_t channels[4] = {taps, taps + 0x01010101, taps + 0x02020202, 0x80808080};
      std::memcpy(shuffle, channels, sizeof channels);
    });
  }

  void prepare_planar(const int* first) {
    for (loads_ = 1; !runs_fit(first, 8 / loads_, 2);) loads_ *= 2;
    const int run = 8 / loads_;
    uint32_t* offset = offsets_;
    each_lane_of_each_load(first, [&](const int* column, int place, uint8_t* shuffle) {
      const int low = lowest(column, run);
      *offset++ = low;
      std::memset(shuffle, 0x80, 16);
      for (int i = 0; i < 2 * run; ++i) {
        shuffle[2 * place + i] = static_cast<uint8_t>(column[i / 2] - low + i % 2);
      }
    });
  }

  const int step_;
  uint32_t* const offsets_;
  uint8_t* const shuffles_;
  // Loads in a gather. Interleaved pixels always take four.
  int loads_ = 4;
  // Interleaved columns lie too far apart to share a load, so each takes half a lane.
  bool by_halves_ = false;
};

}  // namespace simd
}  // namespace cpu
}  // namespace FUSEGEN_PRIVATE
}  // namespace fusegen

#endif
