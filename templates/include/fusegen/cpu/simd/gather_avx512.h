// gather.h for AVX-512, whose permutes cross lanes. A window is two or three consecutive vectors of
// source bytes.
#ifndef FUSEGEN_CPU_SIMD_GATHER_AVX512_H_
#define FUSEGEN_CPU_SIMD_GATHER_AVX512_H_

#include "../rows.h"
#include "avx512.h"

namespace fusegen {
namespace FUSEGEN_PRIVATE {
namespace cpu {
namespace avx512 {

// A group's columns are divided evenly among its windows.
constexpr int first_column(int window, int count) { return window * kWords / count; }

// The bytes of the result that come from one window: two for each of its columns.
constexpr uint64_t column_mask(int window, int count) {
  const int begin = first_column(window, count), end = first_column(window + 1, count);
  return ~uint64_t{0} >> (kBytes - 2 * (end - begin)) << 2 * begin;
}

// A bit for each byte of a vector whose place leaves this remainder when divided by three.
constexpr uint64_t every_third(int remainder) {
  return uint64_t{0x9249249249249249} << remainder % 3;
}

// Three-byte pixels, where one or two windows hold every tap of a group. A channel's bytes never
// have the same index in two of three consecutive vectors, so two blends merge them into one, which
// stays in a register. Intel's permute from one vector is twice as fast as that from two.
//
//   vector 0  B0  G0  R0  B1 ..
//   vector 1  G21 R21 B22 G22 ..   ->   plane 0  B0 B43 B22 B1 ..
//   vector 2  R42 B43 G43 R43 ..
template <int Count, int Vectors>
struct RegisterGather {
  static constexpr int kChannels = 3;
  struct Registers {
    Planes<3> window[Count];
    Ints indices;
  };
  const uint8_t* pixels;
  const uint32_t* offset;
  const uint8_t* indices;
  ptrdiff_t lookahead;

  FUSEGEN_SIMD_INLINE void begin(Registers& registers) const {
    registers.indices = load(indices);
    FUSEGEN_SIMD_UNROLL
    for (int i = 0; i < Count; ++i) {
      FUSEGEN_SIMD_UNROLL
      for (int v = 0; v < Vectors; ++v) {
        const uint8_t* part = pixels + offset[i] + v * kBytes;
        const Ints bytes = load(part);
        prefetch(part, lookahead);
        FUSEGEN_SIMD_UNROLL
        for (int c = 0; c < 3; ++c) {
          Ints& merged = registers.window[i].plane[c];
          merged = v == 0 ? bytes : blend(merged, every_third(3 + c - v), bytes);
        }
      }
    }
  }

  FUSEGEN_SIMD_INLINE Planes<3> operator()(int, Registers& registers) const {
    Planes<3> result;
    FUSEGEN_SIMD_UNROLL
    for (int c = 0; c < 3; ++c) {
      const Ints places = add8(registers.indices, splat8(c));
      result.plane[c] = permute(places, registers.window[0].plane[c]);
      FUSEGEN_SIMD_UNROLL
      for (int i = 1; i < Count; ++i) {
        result.plane[c] = blend(result.plane[c], column_mask(i, Count),
                                permute(places, registers.window[i].plane[c]));
      }
    }
    registers.indices = add8(registers.indices, splat8(2 * 3));
    return result;
  }

  RegisterGather moved(ptrdiff_t bytes) const {
    return {pixels + bytes, offset, indices, lookahead};
  }

  FUSEGEN_SIMD_INLINE void advance() {
    offset += Count;
    indices += kBytes;
  }
};

// Separate planes in scratch, where one window holds a pair of taps for every column of a group.
struct WindowGather : StatelessGather {
  static constexpr int kChannels = 3;
  Row<const uint8_t> row;
  const uint32_t* offset;
  const uint8_t* indices;

  FUSEGEN_SIMD_INLINE Planes<3> operator()(int tap, Registers&) const {
    Planes<3> result;
    FUSEGEN_SIMD_UNROLL
    for (int c = 0; c < 3; ++c) {
      const uint8_t* bytes = row.plane(c) + *offset + tap;
      result.plane[c] = permute_two(load(indices), ~0ull, load(bytes), load(bytes + kBytes));
    }
    return result;
  }

  FUSEGEN_SIMD_INLINE void advance() {
    ++offset;
    indices += kBytes;
  }
};

// Any number of windows, loaded again for each pair of taps.
template <int Channels, bool Interleaved>
struct Gather : StatelessGather {
  static constexpr int kChannels = Channels;
  Row<const uint8_t> row;
  const uint32_t* offset;
  const uint8_t* indices;
  const uint64_t* masks;
  int step, count;
  ptrdiff_t lookahead;

  FUSEGEN_SIMD_INLINE Planes<Channels> operator()(int tap, Registers&) const {
    const Row<const uint8_t> from = row + tap * step;
    Planes<Channels> result;
    FUSEGEN_SIMD_UNROLL
    for (int c = 0; c < Channels; ++c) {
      result.plane[c] = add8(load(indices), splat8(Interleaved ? c : 0));
    }
    int i = 0;
    do {
      const Row<const uint8_t> window = from + offset[i];
      if (Interleaved && tap == 0) {
        prefetch(window.first, lookahead);
        prefetch(window.first, lookahead + kBytes);
      }
      FUSEGEN_SIMD_UNROLL
      for (int c = 0; c < Channels; ++c) {
        const uint8_t* bytes = window.plane(Interleaved ? 0 : c);
        if (!Interleaved && tap == 0 && lookahead) {
          prefetch(bytes, lookahead);
          prefetch(bytes, lookahead + kBytes);
        }
        result.plane[c] = permute_two(result.plane[c], masks[i], load(bytes), load(bytes + kBytes));
      }
    } while (++i < count);
    return result;
  }

  Gather moved(ptrdiff_t bytes) const {
    return {{}, row + bytes, offset, indices, masks, step, count, lookahead};
  }

  FUSEGEN_SIMD_INLINE void advance() {
    offset += count;
    indices += kBytes;
  }
};

class GatherTable {
 public:
  const int groups;

  GatherTable(int width, int pixel_step, Arena& arena)
      : groups(divide_up(width, kWords)),
        step_(pixel_step),
        offsets_(arena.take<uint32_t>(static_cast<size_t>(groups) * kWords)),
        indices_(arena.take<uint8_t>(static_cast<size_t>(groups) * kBytes)) {}

  FUSEGEN_NOINLINE void prepare(const int* first, int pairs) {
    // A lower bound on the bytes that a group spans.
    const int min_bytes = std::abs(first[kWords - 1] - first[0]) * step_;
    in_registers_ = step_ == 3;
    for (count_ = 1; in_registers_ && count_ <= 2; ++count_) {
      for (vectors_ = 2; vectors_ <= 3; ++vectors_) {
        if (min_bytes < count_ * vectors_ * kBytes && try_windows(first, pairs)) return;
      }
    }
    in_registers_ = false;
    vectors_ = 2;
    for (count_ = minimum(min_bytes / (2 * kBytes) + 1, kWords); !try_windows(first, 1);) ++count_;
  }

  template <class Use>
  void with_gather(Row<const uint8_t> from, int channels, ptrdiff_t lookahead, Use&& use) const {
    if (channels == 1) return with_gray_gather(from, lookahead, use);
    if (step_ == 1 && count_ == 1 && !lookahead)
      return use(WindowGather{{}, from, offsets_, indices_});
    if (step_ == 1) return use(gather<3, false>(from, lookahead));
    with_pixel_gather(from.first, lookahead, 0, use);
  }

  template <class Use>
  void with_gray_gather(Row<const uint8_t> from, ptrdiff_t lookahead, Use&& use) const {
    use(gather<1, false>(from, lookahead));
  }

  template <class Use>
  void with_pixel_gather(const uint8_t* pixels, ptrdiff_t lookahead, ptrdiff_t group,
                         Use&& use) const {
    const Row<const uint8_t> from = {pixels, 1};
    if (!in_registers_) return use(gather<3, true>(from, lookahead, group));
    if (count_ == 1)
      return vectors_ == 2 ? use(registers<1, 2>(from, lookahead, group))
                           : use(registers<1, 3>(from, lookahead, group));
    vectors_ == 2 ? use(registers<2, 2>(from, lookahead, group))
                  : use(registers<2, 3>(from, lookahead, group));
  }

 private:
  template <int Channels, bool Interleaved>
  Gather<Channels, Interleaved> gather(Row<const uint8_t> from, ptrdiff_t lookahead,
                                       ptrdiff_t group = 0) const {
    return {{},     from,     offsets_ + group * count_, indices_ + group * kBytes, masks_, step_,
            count_, lookahead};
  }

  template <int Count, int Vectors>
  RegisterGather<Count, Vectors> registers(Row<const uint8_t> from, ptrdiff_t lookahead,
                                           ptrdiff_t group) const {
    return {from.first, offsets_ + group * Count, indices_ + group * kBytes, lookahead};
  }

  // False if some window cannot hold that many pairs of taps for each of its columns.
  FUSEGEN_NOINLINE bool try_windows(const int* first, int pairs) {
    const int step = step_, count = count_;
    const int reach = vectors_ * kBytes - (2 * pairs - 1) * step - (step == 1 ? 1 : 3);
    int starts[kWords + 1];
    for (int i = 0; i <= count; ++i) starts[i] = first_column(i, count);
    for (int i = 0; i < count; ++i) masks_[i] = column_mask(i, count);
    uint32_t* offset = offsets_;
    uint8_t* __restrict index = indices_;
    for (int group = 0; group < groups; ++group, first += kWords) {
      for (int i = 0; i < count; ++i) {
        int low = first[starts[i]], high = low;
        for (int x = starts[i]; x < starts[i + 1]; ++x) {
          low = minimum(low, first[x]);
          high = maximum(high, first[x]);
        }
        if ((high - low) * step > reach) return false;
        *offset++ = low * step;
        for (int x = starts[i]; x < starts[i + 1]; ++x) {
          *index++ = static_cast<uint8_t>((first[x] - low) * step);
          *index++ = static_cast<uint8_t>((first[x] - low + 1) * step);
        }
      }
    }
    return true;
  }

  const int step_;
  uint32_t* const offsets_;
  uint8_t* const indices_;
  uint64_t masks_[kWords] = {};
  int count_ = 1, vectors_ = 2;  // windows in a group, and vectors in a window
  bool in_registers_ = false;
};

}  // namespace avx512
}  // namespace cpu
}  // namespace FUSEGEN_PRIVATE
}  // namespace fusegen

#endif
