// Row functions in plain C++. Those in simd/ have the same names and give the same bits, which
// tests/native/row_functions.cpp checks.
#ifndef FUSEGEN_CPU_PORTABLE_H_
#define FUSEGEN_CPU_PORTABLE_H_

#include "../affine.h"
#include "../color.h"
#include "../encoding.h"
#include "../torch_taps.h"
#include "portable_horizontal.h"

namespace fusegen {
namespace FUSEGEN_PRIVATE {
namespace cpu {
namespace portable {

constexpr const char* kName = "portable";

inline bool is_available() { return true; }

template <int Step>
FUSEGEN_NOINLINE void deinterleave(const uint8_t* __restrict pixels, Row<uint8_t> to, int n) {
  for (int x = 0; x < n; ++x, pixels += Step) {
    to.plane(0)[x] = pixels[0];
    to.plane(1)[x] = pixels[1];
    to.plane(2)[x] = pixels[2];
  }
}

FUSEGEN_NOINLINE void even_bytes(const uint8_t* from, uint8_t* __restrict to, int n) {
  for (int x = 0; x < n; ++x) to[x] = from[2 * x];
}

FUSEGEN_NOINLINE void reverse_row(const uint8_t* from, uint8_t* __restrict to, int n) {
  for (int x = 0; x < n; ++x) to[x] = from[n - 1 - x];
}

FUSEGEN_NOINLINE void interleave_pairs(const uint8_t* first, const uint8_t* second,
                                       uint8_t* __restrict pairs, int n) {
  for (int x = 0; x < n; ++x) pairs[2 * x] = first[x], pairs[2 * x + 1] = second[x];
}

FUSEGEN_NOINLINE void gray_from_planes(Row<const uint8_t> bgr, uint8_t* __restrict gray, int n) {
  for (int x = 0; x < n; ++x) gray[x] = gray_of(bgr.plane(0)[x], bgr.plane(1)[x], bgr.plane(2)[x]);
}

// The row starts at an even column.
FUSEGEN_NOINLINE void bgr_from_yuv(const uint8_t* __restrict luma, const uint8_t* __restrict chroma,
                                   int u_offset, YuvMatrix matrix, Row<uint8_t> to, int n) {
  for (int x = 0; x < n; x += 2) {
    const int u = chroma[x + u_offset], v = chroma[x + 1 - u_offset];
    for (int i = x; i < x + 2; ++i) {
      const Pixel<uint8_t, 3> bgr = bgr_of(luma[i], u, v, matrix);
      for (int c = 0; c < 3; ++c) to.plane(c)[i] = bgr.channel[c];
    }
  }
}

// Each pixel has a chroma pair of its own. Its first sample and the luma are low bytes.
FUSEGEN_NOINLINE void bgr_from_yuv444(const uint16_t* __restrict luma,
                                      const uint16_t* __restrict chroma, int u_offset,
                                      YuvMatrix matrix, Row<uint8_t> to, int n) {
  for (int x = 0; x < n; ++x) {
    const int samples[2] = {chroma[x] & 255, chroma[x] >> 8};
    const Pixel<uint8_t, 3> bgr =
        bgr_of(luma[x] & 255, samples[u_offset], samples[1 - u_offset], matrix);
    for (int c = 0; c < 3; ++c) to.plane(c)[x] = bgr.channel[c];
  }
}

// Writes level(c, x) for each channel and column.
template <class Level>
void write_levels(Row<uint8_t> to, int channels, int n, Level level) {
  for (int c = 0; c < channels; ++c) {
    uint8_t* __restrict const plane = to.plane(c);
    for (int x = 0; x < n; ++x) plane[x] = level(c, x);
  }
}

template <class Level>
void write_levels(const ScaledRow& to, int channels, int n, Level level) {
  for (int c = 0; c < channels; ++c) {
    const LevelScale scale = to.scales[c];
    for (int x = 0; x < n; ++x) {
      const float centred = level(c, x) - scale.mean;
      to.row.plane(c)[x] = fmaf(centred, scale.coarse, product(centred, scale.fine));
    }
  }
}

FUSEGEN_NOINLINE void scale_levels(Row<const uint8_t> from, const ScaledRow& to, int channels,
                                   int n) {
  write_levels(to, channels, n, [=](int c, int x) { return from.plane(c)[x]; });
}

template <class Blend, class To>
FUSEGEN_NOINLINE void vertical_blend(Row<const int16_t> above, Row<const int16_t> below,
                                     Blend blend, const To& to, int channels, int n) {
  write_levels(to, channels, n,
               [=](int c, int x) { return blend(above.plane(c)[x], below.plane(c)[x]); });
}

// Calls `blend` on each column of N rows.
template <class T, int N, class Out, class Blend>
void vertical_scalar(const T* const (&rows)[N], Out* __restrict to, Span columns, Blend&& blend) {
  for (int x = columns.begin; x < columns.end(); ++x) {
    T column[N];
    for (int k = 0; k < N; ++k) column[k] = rows[k][x];
    to[x] = blend(column);
  }
}

FUSEGEN_NOINLINE void vertical_cubic(const int32_t* const (&rows)[4], const int (&weight)[4],
                                     uint8_t* to, int n) {
  vertical_scalar(rows, to, {0, n},
                  [&](const auto& column) { return cubic_blend_rows(column, weight, true); });
}

FUSEGEN_NOINLINE void vertical_lanczos(const int32_t* const (&rows)[8], const int (&weight)[8],
                                       uint8_t* to, int n) {
  vertical_scalar(rows, to, {0, n},
                  [&](const auto& column) { return fixed_blend_rows(column, weight); });
}

template <class Sum>
FUSEGEN_NOINLINE void vertical_pillow(const RowPairs& taps, Sum sum, Row<uint8_t> to, int channels,
                                      int n) {
  constexpr int kRun = 32;
  for (int c = 0; c < channels; ++c) {
    for (int x = 0; x < n; x += kRun) {
      uint32_t low[kRun] = {};
      uint16_t high[kRun] = {};
      const ptrdiff_t at = c * taps.distance + x;
      for (int k = 0; k < taps.count; ++k) {
        const WeightPair w = taps.weights[k];
        const uint8_t *a = taps.rows[2 * k] + at, *b = taps.rows[2 * k + 1] + at;
        for (int i = 0; i < kRun; ++i) {
          const int16_t upper = a[i], lower = b[i];
          low[i] += upper * w.low[0] + lower * w.low[1];
          if (std::is_same_v<Sum, PillowSum>) {
            high[i] = static_cast<uint16_t>(high[i] + upper * w.high[0] + lower * w.high[1]);
          }
        }
      }
      uint8_t* const run = to.plane(c) + x;
      for (int i = 0; i < kRun; ++i) run[i] = sum.finish((uint32_t{high[i]} << 16) + low[i]);
    }
  }
}

// From pixels of three floats. Each column has room for `limit` weights.
FUSEGEN_NOINLINE void horizontal_torch(const float* pixels, const TapRange* ranges,
                                       const float* weights, ptrdiff_t limit, Row<float> to,
                                       int n) {
  for (int x = 0; x < n; ++x, weights += limit) {
    const int count = ranges[x].count;
    for (int c = 0; c < 3; ++c) {
      const float* const value = pixels + 3 * ranges[x].first + c;
      float sum = product(value[0], weights[0]);
      int k = 1;
      for (; k < first_fused_tap(count); ++k) sum += product(value[3 * k], weights[k]);
      for (; k < count; ++k) sum = fmaf(value[3 * k], weights[k], sum);
      to.plane(c)[x] = sum;
    }
  }
}

inline void add_fused(const float* row, float weight, float* __restrict sum, int n) {
  for (int x = 0; x < n; ++x) sum[x] = fmaf(row[x], weight, sum[x]);
}

template <class T>
FUSEGEN_NOINLINE void add_row(const T* row, T* __restrict sum, int n) {
  for (int x = 0; x < n; ++x) sum[x] = static_cast<T>(sum[x] + row[x]);
}

template <class T>
FUSEGEN_NOINLINE void block_means(const T* sum, const Block& given, uint8_t* __restrict to, int n) {
  const Block block = given;
  for (int x = 0; x < n; ++x) to[x] = BlockSum<uint8_t>{static_cast<uint32_t>(sum[x])}.mean(block);
}

inline void add_weighted(const float* row, float weight, bool is_first, float* __restrict sum,
                         int n) {
  for (int x = 0; x < n; ++x) sum[x] = (is_first ? -0.f : sum[x]) + product(row[x], weight);
}

// The same for one row and then another, in one pass over the sum.
inline void add_two_weighted(const float* upper, float upper_weight, const float* lower,
                             float lower_weight, bool is_first, float* __restrict sum, int n) {
  for (int x = 0; x < n; ++x) {
    const float so_far = (is_first ? -0.f : sum[x]) + product(upper[x], upper_weight);
    sum[x] = so_far + product(lower[x], lower_weight);
  }
}

FUSEGEN_NOINLINE void round_row(const float* row, uint8_t* __restrict to, int n) {
  for (int x = 0; x < n; ++x) to[x] = stored_as<uint8_t>(row[x]);
}

// The result goes straight to memory, so there is nothing for a plain product to fuse with.
template <Scaling S, class T>
FUSEGEN_NOINLINE void normalize_row(const T* from, Norm norm, float* __restrict to, int n) {
  for (int x = 0; x < n; ++x) {
    const float centred = static_cast<float>(from[x]) - norm.mean;
    to[x] = S == Scaling::kDivide ? centred / norm.factor : centred * norm.factor;
  }
}

FUSEGEN_NOINLINE void fill_runs(float value, float* to, ptrdiff_t pitch, int runs, size_t length) {
  for (int i = 0; i < runs; ++i) {
    for (size_t x = 0; x < length; ++x) to[i * pitch + x] = value;
  }
}

FUSEGEN_NOINLINE void float16_row(const float* from, uint16_t* __restrict to, int n) {
  for (int x = 0; x < n; ++x) to[x] = float16_bits(from[x]);
}

FUSEGEN_NOINLINE void bfloat16_row(const float* from, uint16_t* __restrict to, int n) {
  for (int x = 0; x < n; ++x) to[x] = bfloat16_bits(from[x]);
}

FUSEGEN_NOINLINE void quantize_row(const float* from, Quantization quantize, uint8_t* __restrict to,
                                   int n) {
  for (int x = 0; x < n; ++x) to[x] = quantize(from[x]);
}

template <class T>
FUSEGEN_NOINLINE void interleave(Row<const T> from, T* __restrict pixels, int n) {
  for (int x = 0; x < n; ++x, pixels += 3) {
    pixels[0] = from.plane(0)[x];
    pixels[1] = from.plane(1)[x];
    pixels[2] = from.plane(2)[x];
  }
}

}  // namespace portable
}  // namespace cpu
}  // namespace FUSEGEN_PRIVATE
}  // namespace fusegen

#endif
