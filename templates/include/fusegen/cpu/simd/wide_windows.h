// windows.h for AVX-512, whose permutes reach across a window of 128 bytes.
#ifndef FUSEGEN_CPU_SIMD_WIDE_WINDOWS_H_
#define FUSEGEN_CPU_SIMD_WIDE_WINDOWS_H_

#include "../rows.h"
#include "avx512.h"

namespace fusegen {
namespace {
namespace cpu {
namespace wide {

constexpr int kWindowBytes = 2 * kBytes;

// Each window serves the next few columns of a group.
template <int Channels, bool Interleaved>
struct Gather {
  static constexpr int kChannels = Channels;
  Row<const uint8_t> row;
  const uint32_t* offset;
  const uint8_t* indices;
  const uint64_t* served;  // two bits for each column of each window
  int step, count;
  ptrdiff_t ahead;

  FUSEGEN_SIMD_INLINE Planes<Channels> operator()(int tap) const {
    const Row<const uint8_t> from = row + tap * step;
    Planes<Channels> result;
    FUSEGEN_SIMD_UNROLL
    for (int c = 0; c < Channels; ++c)
      result.plane[c] = add8(load(indices), all8(Interleaved ? c : 0));
    int i = 0;
    do {
      const Row<const uint8_t> window = from + offset[i];
      if (Interleaved && tap == 0) {
        prefetch(window.first, ahead);
        prefetch(window.first, ahead + kBytes);
      }
      FUSEGEN_SIMD_UNROLL
      for (int c = 0; c < Channels; ++c) {
        const uint8_t* bytes = window.plane(Interleaved ? 0 : c);
        result.plane[c] = look_up(result.plane[c], served[i], load(bytes), load(bytes + kBytes));
      }
    } while (++i < count);
    return result;
  }

  FUSEGEN_SIMD_INLINE void advance() {
    offset += count;
    indices += kBytes;
  }
};

class Windows {
 public:
  const int groups;

  Windows(int width, int pixel_step, Arena& arena)
      : groups(divide_up(width, kWords)),
        step_(pixel_step),
        offsets_(arena.take<uint32_t>(static_cast<size_t>(groups) * kWords)),
        indices_(arena.take<uint8_t>(static_cast<size_t>(groups) * kBytes)) {}

  void aim(const int* first) {
    // No fewer windows can cover the first group.
    count_ = clamped(std::abs(first[kWords - 1] - first[0]) * step_ / kWindowBytes, 1, kWords);
    while (!try_count(first)) ++count_;
  }

  template <class Use>
  void with_gather(Row<const uint8_t> from, int channels, ptrdiff_t ahead, Use&& use) const {
    if (channels == 1) return use(gather<1, false>(from, ahead));
    if (step_ == 1) return use(gather<3, false>(from, ahead));
    use(gather<3, true>(from, ahead));
  }

 private:
  template <int Channels, bool Interleaved>
  Gather<Channels, Interleaved> gather(Row<const uint8_t> from, ptrdiff_t ahead) const {
    return {from, offsets_, indices_, served_, step_, count_, ahead};
  }

  // False if the columns of some window do not fit it.
  bool try_count(const int* first) {
    const int step = step_, count = count_, reach = kWindowBytes - step - (step == 1 ? 1 : 3);
    int starts[kWords + 1];
    for (int i = 0; i <= count; ++i) starts[i] = i * kWords / count;
    for (int i = 0; i < count; ++i) {
      served_[i] = ~uint64_t{0} >> (kBytes - 2 * (starts[i + 1] - starts[i])) << 2 * starts[i];
    }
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
  uint64_t served_[kWords] = {};
  int count_ = 1;
};

}  // namespace wide
}  // namespace cpu
}  // namespace
}  // namespace fusegen

#endif
