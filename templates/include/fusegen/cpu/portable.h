// Row functions in plain C++. Those in simd/ have the same names and give the same bits.
#ifndef FUSEGEN_CPU_PORTABLE_H_
#define FUSEGEN_CPU_PORTABLE_H_

#include "../affine.h"
#include "../color.h"
#include "../encoding.h"
#include "tap_table.h"

namespace fusegen {
namespace {
namespace cpu {
namespace portable {

template <int Step>
void split_pixels(const uint8_t* __restrict pixels, Row<uint8_t> to, int n) {
  for (int x = 0; x < n; ++x, pixels += Step) {
    to.plane[0][x] = pixels[0];
    to.plane[1][x] = pixels[1];
    to.plane[2][x] = pixels[2];
  }
}

inline void gray_from_planes(Row<const uint8_t> bgr, uint8_t* __restrict gray, int n) {
  for (int x = 0; x < n; ++x) gray[x] = gray_of(bgr.plane[0][x], bgr.plane[1][x], bgr.plane[2][x]);
}

// The row starts at an even column.
inline void bgr_from_yuv(const uint8_t* __restrict luma, const uint8_t* __restrict chroma,
                         int u_offset, Row<uint8_t> to, int n) {
  for (int x = 0; x < n; x += 2) {
    const int u = chroma[x + u_offset], v = chroma[x + 1 - u_offset];
    for (int i = x; i < x + 2; ++i) {
      const Pixel<uint8_t, 3> bgr = bgr_of(luma[i], u, v);
      for (int c = 0; c < 3; ++c) to.plane[c][i] = bgr.channel[c];
    }
  }
}

// A Count of 0 stands for the table's.
template <class Sum, int Channels, int Count, class T>
void across_with(const TapTable<typename Sum::Weight>& table, Row<const T> from, int step,
                 Row<typename Sum::Result> to) {
  const int count = Count ? Count : table.count, width = table.width, limit = table.limit;
  const int* const first = table.first;
  const typename Sum::Weight* weight = table.weights(0);
  for (int x = 0; x < width; ++x, weight += limit) {
    const int start = first[x] * step;
    decltype(Sum::term(0, 0)) sum[Channels];
    for (int c = 0; c < Channels; ++c) sum[c] = Sum::term(from.plane[c][start], weight[0]);
    for (int k = 1; k < count; ++k) {
      for (int c = 0; c < Channels; ++c) {
        sum[c] += Sum::term(from.plane[c][start + k * step], weight[k]);
      }
    }
    for (int c = 0; c < Channels; ++c) to.plane[c][x] = Sum::finish(sum[c]);
  }
}

template <class Sum, class T>
void across(const TapTable<typename Sum::Weight>& table, Row<const T> from, int channels, int step,
            Row<typename Sum::Result> to) {
  if (channels == 1) return across_with<Sum, 1, 0>(table, from, step, to);
  if (table.count == 2) return across_with<Sum, 3, 2>(table, from, step, to);
  across_with<Sum, 3, 0>(table, from, step, to);
}

inline void down_linear(const int16_t* above, const int16_t* below, int16_t w0, int16_t w1,
                        uint8_t* __restrict to, int n) {
  for (int x = 0; x < n; ++x) to[x] = linear_down(above[x], below[x], w0, w1);
}

inline void down_warp(const int16_t* above, const int16_t* below, int fraction,
                      uint8_t* __restrict to, int n) {
  for (int x = 0; x < n; ++x) to[x] = warp_down(above[x], below[x], fraction);
}

// Calls `blend` on each column of N rows.
template <class T, int N, class Out, class Blend>
void down_each(const T* const (&rows)[N], Out* __restrict to, Span columns, Blend&& blend) {
  for (int x = columns.begin; x < columns.end(); ++x) {
    T column[N];
    for (int k = 0; k < N; ++k) column[k] = rows[k][x];
    to[x] = blend(column);
  }
}

inline void down_cubic(const int32_t* const (&rows)[4], const int (&weight)[4], uint8_t* to,
                       int n) {
  down_each(rows, to, {0, n}, [&](const auto& column) { return cubic_down(column, weight, true); });
}

inline void down_lanczos(const int32_t* const (&rows)[8], const int (&weight)[8], uint8_t* to,
                         int n) {
  down_each(rows, to, {0, n}, [&](const auto& column) { return fixed_down(column, weight); });
}

// `rows` and `weight` go on to an even count, with a weight of 0.
inline void down_pillow(const uint8_t* const* rows, const int32_t* weight, int count,
                        uint8_t* __restrict to, int n) {
  constexpr int kRun = 64;
  for (int x = 0; x < n; x += kRun) {
    uint32_t sum[kRun] = {};
    for (int k = 0; k < count; ++k) {
      for (int i = 0; i < kRun; ++i) sum[i] += PillowSum::term(rows[k][x + i], weight[k]);
    }
    for (int i = 0; i < kRun; ++i) to[x + i] = from_fixed(sum[i]);
  }
}

inline void add_row(const int32_t* row, int32_t* __restrict sum, int n) {
  for (int x = 0; x < n; ++x) sum[x] += row[x];
}

inline void block_means(const int32_t* sum, Block block, uint8_t* __restrict to, int n) {
  for (int x = 0; x < n; ++x) to[x] = BlockSum<uint8_t>{static_cast<uint32_t>(sum[x])}.mean(block);
}

inline void add_weighted(const float* row, float weight, bool is_first, float* __restrict sum,
                         int n) {
  for (int x = 0; x < n; ++x) sum[x] = (is_first ? -0.f : sum[x]) + product(row[x], weight);
}

inline void round_row(const float* row, uint8_t* __restrict to, int n) {
  for (int x = 0; x < n; ++x) to[x] = stored_as<uint8_t>(row[x]);
}

// The result goes straight to memory, so there is nothing for a plain product to fuse with.
template <Scaling S, class T>
void normalize_row(const T* from, Norm norm, float* __restrict to, int n) {
  for (int x = 0; x < n; ++x) {
    const float centred = static_cast<float>(from[x]) - norm.mean;
    to[x] = S == Scaling::kDivide ? centred / norm.factor : centred * norm.factor;
  }
}

inline void fill_row(float value, float* to, int n) {
  for (int x = 0; x < n; ++x) to[x] = value;
}

inline void halve_row(const float* from, uint16_t* __restrict to, int n) {
  for (int x = 0; x < n; ++x) to[x] = half_of(from[x]);
}

inline void quantize_row(const float* from, Quantization quantize, uint8_t* __restrict to, int n) {
  for (int x = 0; x < n; ++x) to[x] = quantize(from[x]);
}

template <class T>
void join_planes(Row<const T> from, T* __restrict pixels, int n) {
  for (int x = 0; x < n; ++x, pixels += 3) {
    pixels[0] = from.plane[0][x];
    pixels[1] = from.plane[1][x];
    pixels[2] = from.plane[2][x];
  }
}

}  // namespace portable
}  // namespace cpu
}  // namespace
}  // namespace fusegen

#endif
