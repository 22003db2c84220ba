// The antialiased horizontal pass for long filters, on x86-64. It transposes 16 rows at a time, so
// that a vector holds one group of neighbouring pixels from each row. All rows share a column's
// weights, so the pass is then a vertical one, with no shuffle for each tap. With groups of two:
//
//   row 0    a0 a1 a2 a3 ..          group 0   a0 a1  b0 b1 .. p0 p1
//   row 1    b0 b1 b2 b3 ..    ->    group 1   a2 a3  b2 b3 .. p2 p3
//   row 15   p0 p1 p2 p3 ..
#ifndef FUSEGEN_CPU_TRANSPOSED_PASS_H_
#define FUSEGEN_CPU_TRANSPOSED_PASS_H_

#include "horizontal_pass.h"

namespace fusegen {
namespace FUSEGEN_PRIVATE {
namespace cpu {

constexpr int kTransposedRows = 16;

class RowsPass {
 public:
  // Filters the source's rows from y on into to[0] to to[15], whose planes are `distance` apart.
  virtual void operator()(int y, uint8_t* const* to, ptrdiff_t distance) const = 0;

 protected:
  ~RowsPass() = default;
};

// Each column weighs `count` groups of Pixels pixels, from its `first` on.
template <class Weights, int Pixels>
struct GroupTaps {
  int count = 1;
  int* first;
  Weights* weights;

  // `taps_of(x, weights)` is as for TapTable::fill.
  template <class TapsOf>
  GroupTaps(const ResizeJob& job, int tap_limit, Arena& scratch, Arena& kept,
            const TapsOf& taps_of) {
    const int width = job.columns.size;
    int32_t* const taps = scratch.take<int32_t>(tap_limit);
    const size_t room = divide_up(tap_limit - 1, Pixels) + 1;
    first = kept.take<int>(width);
    weights = kept.take<Weights>(room * width);
    std::memset(weights, 0, room * width * sizeof(Weights));
    for (int x = 0; x < width; ++x) {
      const TapRange range = taps_of(job.columns.begin + x, taps);
      const int start = range.first - job.source.begin;
      first[x] = start / Pixels;
      FUSEGEN_SHORT_CODE
      for (int k = 0, at = start % Pixels; k < range.count; ++k, ++at) {
        weights[x * room + at / Pixels].set(at % Pixels, taps[k]);
        if (taps[k] != 0) count = maximum(count, at / Pixels + 1);
      }
    }
    for (int x = 1; x < width; ++x) {
      std::memmove(weights + static_cast<size_t>(x) * count, weights + x * room,
                   count * sizeof(Weights));
    }
  }
};

}  // namespace cpu
}  // namespace FUSEGEN_PRIVATE
}  // namespace fusegen

// clang-format off
#if FUSEGEN_X86_SIMD
#define FUSEGEN_ISA simd
#include "simd/transpose_avx2.h"
#include "simd/transposed_rows.h"
#undef FUSEGEN_ISA
#endif

#if FUSEGEN_AVX512
#define FUSEGEN_ISA avx512
#pragma push_macro("FUSEGEN_SIMD_FUNCTION")
#undef FUSEGEN_SIMD_FUNCTION
#define FUSEGEN_SIMD_FUNCTION FUSEGEN_AVX512_FUNCTION
#include "simd/transpose_avx512.h"
#include "simd/transposed_rows.h"
#pragma pop_macro("FUSEGEN_SIMD_FUNCTION")
#undef FUSEGEN_ISA
#endif
// clang-format on

namespace fusegen {
namespace FUSEGEN_PRIVATE {
namespace cpu {

// Whether transposing pays: each pixel is weighed twice or more, and the row shrinks by over half.
// AVX-512's gathers reach further: in planes, and while registers hold 16 columns' 3-byte pixels.
inline bool transposes(Isa isa, const Rows<uint8_t>& source, double scale, int tap_limit) {
  if (!FUSEGEN_X86_SIMD || isa == Isa::kPortable || source.channels != 3) return false;
  const bool gathers =
      source.step == 1 ? scale <= 8 : source.step == 3 && 15 * scale + tap_limit <= 64;
  return scale > 2 && tap_limit >= 2 * scale && !(isa == Isa::kAvx512 && gathers);
}

template <class Sum, class... Arguments>
const RowsPass* transposed_pass([[maybe_unused]] const Context& context,
                                [[maybe_unused]] Arguments&... arguments) {
#if FUSEGEN_X86_SIMD
  if (context.isa == Isa::kAvx512)
    return &context.arena.make<avx512::TransposedPass<Sum>>(context, arguments...);
  return &context.arena.make<simd::TransposedPass<Sum>>(context, arguments...);
#else
  return nullptr;
#endif
}

}  // namespace cpu
}  // namespace FUSEGEN_PRIVATE
}  // namespace fusegen

#endif
