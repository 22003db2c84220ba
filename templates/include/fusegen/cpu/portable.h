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
namespace {
namespace cpu {
namespace portable {

constexpr const char* kName = "portable";

inline bool is_available() { return true; }

template <int Step>
void deinterleave(const uint8_t* __restrict pixels, Row<uint8_t> to, int n) {
  for (int x = 0; x < n; ++x, pixels += Step) {
    to.plane(0)[x] = pixels[0];
    to.plane(1)[x] = pixels[1];
    to.plane(2)[x] = pixels[2];
  }
}

inline void even_bytes(const uint8_t* from, uint8_t* __restrict to, int n) {
  for (int x = 0; x < n; ++x) to[x] = from[2 * x];
}

inline void reverse_row(const uint8_t* from, uint8_t* __restrict to, int n) {
  for (int x = 0; x < n; ++x) to[x] = from[n - 1 - x];
}

inline void interleave_pairs(const uint8_t* first, const uint8_t* second, uint8_t* __restrict pairs,
                             int n) {
  for (int x = 0; x < n; ++x) pairs[2 * x] = first[x], pairs[2 * x + 1] = second[x];
}

inline void gray_from_planes(Row<const uint8_t> bgr, uint8_t* __restrict gray, int n) {
  for (int x = 0; x < n; ++x) gray[x] = gray_of(bgr.plane(0)[x], bgr.plane(1)[x], bgr.plane(2)[x]);
}

// The row starts at an even column.
inline void bgr_from_yuv(const uint8_t* __restrict luma, const uint8_t* __restrict chroma,
                         int u_offset, YuvMatrix matrix, Row<uint8_t> to, int n) {
  for (int x = 0; x < n; x += 2) {
    const int u = chroma[x + u_offset], v = chroma[x + 1 - u_offset];
    for (int i = x; i < x + 2; ++i) {
      const Pixel<uint8_t, 3> bgr = bgr_of(luma[i], u, v, matrix);
      for (int c = 0; c < 3; ++c) to.plane(c)[i] = bgr.channel[c];
    }
  }
}

inline void vertical_linear(const int16_t* above, const int16_t* below, int16_t w0, int16_t w1,
                            uint8_t* __restrict to, int n) {
  for (int x = 0; x < n; ++x) to[x] = linear_blend_rows(above[x], below[x], w0, w1);
}

// (32 above + fraction (below - above) + 512) >> 10. Dividing the second term by 32 first, rounding
// down, changes nothing and keeps it in 16 bits.
inline void vertical_warp(const int16_t* above, const int16_t* below, int fraction,
                          uint8_t* __restrict to, int n) {
  const auto weight = static_cast<int16_t>(fraction << (15 - kWarpBits));
  for (int x = 0; x < n; ++x) {
    const auto delta = static_cast<int16_t>(2 * (below[x] - above[x]));
    const auto sum =
        static_cast<int16_t>(above[x] + static_cast<int16_t>((delta * weight) >> 16) + 16);
    to[x] = static_cast<uint8_t>(sum >> kWarpBits);
  }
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

inline void vertical_cubic(const int32_t* const (&rows)[4], const int (&weight)[4], uint8_t* to,
                           int n) {
  vertical_scalar(rows, to, {0, n},
                  [&](const auto& column) { return cubic_blend_rows(column, weight, true); });
}

inline void vertical_lanczos(const int32_t* const (&rows)[8], const int (&weight)[8], uint8_t* to,
                             int n) {
  vertical_scalar(rows, to, {0, n},
                  [&](const auto& column) { return fixed_blend_rows(column, weight); });
}

// Each row is read from `offset` on.
inline void vertical_pillow(const RowPair* rows, int count, ptrdiff_t offset,
                            uint8_t* __restrict to, int n) {
  constexpr int kRun = 32;
  for (int x = 0; x < n; x += kRun) {
    uint32_t coarse[kRun] = {}, fine[kRun] = {};
    for (int k = 0; k < count; ++k) {
      const RowPair pair = rows[k];
      const uint8_t *a = pair.row[0] + offset + x, *b = pair.row[1] + offset + x;
      for (int i = 0; i < kRun; ++i) {
        const int16_t upper = a[i], lower = b[i];
        coarse[i] += upper * pair.coarse[0] + lower * pair.coarse[1];
        fine[i] += upper * pair.fine[0] + lower * pair.fine[1];
      }
    }
    for (int i = 0; i < kRun; ++i) to[x + i] = from_fixed((coarse[i] << kFineBits) + fine[i]);
  }
}

// Rounds sums with `bits` fraction bits.
inline void narrow_row(const int32_t* sums, int bits, uint8_t* __restrict to, int n) {
  for (int x = 0; x < n; ++x)
    to[x] = from_fixed(static_cast<uint32_t>(sums[x]) << (kFixedBits - bits));
}

inline void vertical_torch(const RowPair* rows, int count, ptrdiff_t offset, int bits,
                           uint8_t* __restrict to, int n) {
  constexpr int kRun = 32;
  for (int x = 0; x < n; x += kRun) {
    int32_t sums[kRun] = {};
    for (int k = 0; k < count; ++k) {
      const int16_t upper = rows[k].fine[0], lower = rows[k].fine[1];
      const uint8_t *a = rows[k].row[0] + offset + x, *b = rows[k].row[1] + offset + x;
      for (int i = 0; i < kRun; ++i) sums[i] += a[i] * upper + b[i] * lower;
    }
    narrow_row(sums, bits, to + x, kRun);
  }
}

// From pixels of three floats. Each column has room for `limit` weights.
inline void horizontal_torch(const float* pixels, const TapRange* ranges, const float* weights,
                             ptrdiff_t limit, Row<float> to, int n) {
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
void add_row(const T* row, T* __restrict sum, int n) {
  for (int x = 0; x < n; ++x) sum[x] = static_cast<T>(sum[x] + row[x]);
}

template <class T>
void block_means(const T* sum, const Block& given, uint8_t* __restrict to, int n) {
  const Block block = given;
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

// Normalises bytes through a table of the 256 quotients.
class ByteDivider {
 public:
  explicit ByteDivider(Norm norm) {
    for (int i = 0; i < 256; ++i)
      table_[i] = normalized<Scaling::kDivide>(static_cast<float>(i), norm);
  }

  void operator()(const uint8_t* from, float* __restrict to, int n) const {
    for (int x = 0; x < n; ++x) to[x] = table_[from[x]];
  }

 private:
  float table_[256];
};

inline void fill_row(float value, float* to, int n) {
  for (int x = 0; x < n; ++x) to[x] = value;
}

inline void float16_row(const float* from, uint16_t* __restrict to, int n) {
  for (int x = 0; x < n; ++x) to[x] = float16_bits(from[x]);
}

inline void quantize_row(const float* from, Quantization quantize, uint8_t* __restrict to, int n) {
  for (int x = 0; x < n; ++x) to[x] = quantize(from[x]);
}

template <class T>
void interleave(Row<const T> from, T* __restrict pixels, int n) {
  for (int x = 0; x < n; ++x, pixels += 3) {
    pixels[0] = from.plane(0)[x];
    pixels[1] = from.plane(1)[x];
    pixels[2] = from.plane(2)[x];
  }
}

}  // namespace portable
}  // namespace cpu
}  // namespace
}  // namespace fusegen

#endif
