// Readers fetch a row's pixels for the block kernels. Each kernel is compiled with one of them, so
// that it holds no other format's registers. A reader has:
//
//   Strides, strides_of(source)   what it needs besides pointers
//   blend(y, x, weights, sum)     pixels x and x + 1, times the two 16-bit halves of `weights`
//   quad(y, x, count)             four pixels from x on, of which only the first `count` may exist
//   is_reversed()                 whether its channels come as RGB
//   kRowsTogether                 how many quads a thread has in flight
//
// Offsets have 32 bits; reading_of checks that they fit.
#ifndef FUSEGEN_CUDA_BLOCKS_READERS_H_
#define FUSEGEN_CUDA_BLOCKS_READERS_H_

#include <cstdlib>

#include "flatten.h"

namespace fusegen {
namespace {
namespace cuda {

// Two 16-bit weights times the low or the high two bytes, and four bytes times four.
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 610
FUSEGEN_DEVICE uint32_t dot_low(uint32_t weights, uint32_t bytes) {
  return __dp2a_lo(weights, bytes, 0u);
}
FUSEGEN_DEVICE uint32_t dot_high(uint32_t weights, uint32_t bytes) {
  return __dp2a_hi(weights, bytes, 0u);
}
FUSEGEN_DEVICE uint32_t dot(uint32_t a, uint32_t b, uint32_t sum) { return __dp4a(a, b, sum); }
#else
FUSEGEN_DEVICE uint32_t dot_low(uint32_t weights, uint32_t bytes) {
  return (weights & 0xffff) * (bytes & 255) + (weights >> 16) * (bytes >> 8 & 255);
}
FUSEGEN_DEVICE uint32_t dot_high(uint32_t weights, uint32_t bytes) {
  return dot_low(weights, bytes >> 16);
}
FUSEGEN_DEVICE uint32_t dot(uint32_t a, uint32_t b, uint32_t sum) {
  FUSEGEN_UNROLL
  for (int bit = 0; bit < 32; bit += 8) sum += (a >> bit & 255) * (b >> bit & 255);
  return sum;
}
#endif

FUSEGEN_DEVICE uint32_t byte_of(uint32_t word, int i) { return __byte_perm(word, 0, 0x4440 + i); }

// Four pixels of three bytes:  word 0 = a0 a1 a2 b0,  word 1 = b1 b2 c0 c1,  word 2 = c2 d0 d1 d2.
struct PackedQuad {
  uint32_t word[3];

  FUSEGEN_DEVICE uint32_t level(int k, int c) const {
    return byte_of(word[(3 * k + c) / 4], (3 * k + c) % 4);
  }

  // As the low byte of 2^23, which is quicker than a conversion.
  FUSEGEN_DEVICE float as_float(int k, int c) const {
    const int n = 3 * k + c;
    return __uint_as_float(__byte_perm(word[n / 4], 0x4b000000, 0x7440 + n % 4)) - 8388608.f;
  }

  FUSEGEN_DEVICE void add_first(int count, uint32_t (&sum)[3]) const {
    uint32_t ones[3][3] = {};  // for each channel and word
    FUSEGEN_UNROLL
    for (int n = 0; n < 12; ++n) ones[n % 3][n / 4] |= 1u << 8 * (n % 4);
    // There is at least one pixel.
    const uint32_t kept[3] = {word[0] & (count > 1 ? ~0u : 0xffffff),
                              word[1] & (count > 2   ? ~0u
                                         : count > 1 ? 0xffff
                                                     : 0),
                              word[2] & (count > 3   ? ~0u
                                         : count > 2 ? 0xff
                                                     : 0)};
    FUSEGEN_UNROLL
    for (int n = 0; n < 9; ++n) sum[n / 3] = dot(kept[n % 3], ones[n / 3][n % 3], sum[n / 3]);
  }
};

// Packed BGR or RGB, by aligned words. It loads only words that hold a byte that it needs.
class WordReader {
 public:
  enum : int { kChannels = 3, kPlanes = 1, kRowsTogether = 4 };
  struct Strides {
    int row, is_reversed;
  };
  static Strides strides_of(const Source& source) {
    return {static_cast<int>(source.planes[0].row_stride), source.channel_stride < 0};
  }

  // An item points at blue.
  FUSEGEN_DEVICE WordReader(const Strides& strides, const uint8_t* const (&planes)[1])
      : strides_(strides) {
    const uint8_t* const first = planes[0] - 2 * strides.is_reversed;
    skew_ = static_cast<int>(reinterpret_cast<uintptr_t>(first) & 3);
    words_ = held(reinterpret_cast<const uint32_t*>(first - skew_));
  }

  FUSEGEN_DEVICE bool is_reversed() const { return strides_.is_reversed; }

  FUSEGEN_DEVICE void blend(int y, int x, uint32_t weights, uint32_t (&sum)[3]) const {
    uint32_t word[2];
    load<2>(y, x, 2, word);
    // a0 a1 a2 b0, b1 b2 . .  to  a0 b0 a1 b1, a2 b2 . .
    const uint32_t first_two = __byte_perm(word[0], word[1], 0x4130);
    sum[0] = dot_low(weights, first_two);
    sum[1] = dot_high(weights, first_two);
    sum[2] = dot_low(weights, __byte_perm(word[0], word[1], 0x0052));
  }

  FUSEGEN_DEVICE PackedQuad quad(int y, int x, int count) const {
    PackedQuad result;
    load<1>(y, x, count, result.word);
    return result;
  }

 private:
  // The first `Certain` words hold a needed byte at any alignment.
  template <int Certain, int N>
  FUSEGEN_DEVICE void load(int y, int x, int pixels, uint32_t (&word)[N]) const {
    const int offset = y * strides_.row + (3 * x + skew_), end = (offset & 3) + 3 * pixels;
    const uint32_t* const from = words_ + (offset >> 2);
    uint32_t aligned[N + 1];
    FUSEGEN_UNROLL
    for (int i = 0; i <= N; ++i) aligned[i] = i < Certain || 4 * i < end ? __ldg(from + i) : 0;
    FUSEGEN_UNROLL
    for (int i = 0; i < N; ++i) {
      word[i] = __funnelshift_r(aligned[i], aligned[i + 1], static_cast<uint32_t>(offset) * 8);
    }
  }

  Strides strides_;
  const uint32_t* words_;
  int skew_;
};

template <int N>
struct LooseQuad {
  Pixel<uint8_t, N> pixel[4];

  FUSEGEN_DEVICE uint32_t level(int k, int c) const { return pixel[k].channel[c]; }
  FUSEGEN_DEVICE float as_float(int k, int c) const { return pixel[k].channel[c]; }
  FUSEGEN_DEVICE void add_first(int count, uint32_t (&sum)[N]) const {
    FUSEGEN_UNROLL
    for (int n = 0; n < 4 * N; ++n) sum[n % N] += n / N < count ? level(n / N, n % N) : 0;
  }
};

// A reader from `Pixels`, whose at(y, x) gives one pixel.
template <class Pixels>
struct PixelReader : Pixels {
  enum : int { kRowsTogether = 1 };
  using Pixels::kChannels;

  FUSEGEN_DEVICE PixelReader(const typename Pixels::Strides& given,
                             const uint8_t* const (&planes)[Pixels::kPlanes]) {
    this->strides = given;
    FUSEGEN_UNROLL
    for (int i = 0; i < Pixels::kPlanes; ++i) this->first[i] = held(planes[i]);
  }

  FUSEGEN_DEVICE bool is_reversed() const { return false; }

  FUSEGEN_DEVICE void blend(int y, int x, uint32_t weights, uint32_t (&sum)[kChannels]) const {
    const auto left = this->at(y, x), right = this->at(y, x + 1);
    FUSEGEN_UNROLL
    for (int c = 0; c < kChannels; ++c) {
      sum[c] = left.channel[c] * (weights & 0xffff) + right.channel[c] * (weights >> 16);
    }
  }

  FUSEGEN_DEVICE LooseQuad<kChannels> quad(int y, int x, int count) const {
    LooseQuad<kChannels> result;
    FUSEGEN_UNROLL
    for (int k = 0; k < 4; ++k) result.pixel[k] = this->at(y, x + minimum(k, count - 1));
    return result;
  }
};

struct PlaneStrides {
  int row, pixel;

  FUSEGEN_DEVICE int offset(int y, int x) const { return y * row + x * pixel; }
};

inline PlaneStrides narrowed(const Plane& plane) {
  return {static_cast<int>(plane.row_stride), static_cast<int>(plane.pixel_stride)};
}

// Gray or colour with any strides, or a YUV image's luma.
template <int N>
struct BytePixels {
  enum : int { kChannels = N, kPlanes = 1 };
  struct Strides {
    PlaneStrides plane;
    int channel;
  };
  static Strides strides_of(const Source& source) {
    return {narrowed(source.planes[0]),
            source.is_rgb ? static_cast<int>(source.channel_stride) : 0};
  }
  Strides strides;
  const uint8_t* first[1];

  FUSEGEN_DEVICE Pixel<uint8_t, N> at(int y, int x) const {
    const uint8_t* const blue = first[0] + strides.plane.offset(y, x);
    return Loaded < N == 1 ? Color::kGray
                           : Color::kBgr > ::from({{__ldg(blue), __ldg(blue + strides.channel),
                                                    __ldg(blue + 2 * strides.channel)}});
  }
};

// Any YUV format. With InPairs, only NV12 and NV21 whose chroma pairs can be loaded as one.
template <bool InPairs>
struct YuvPixels {
  enum : int { kChannels = 3, kPlanes = 3 };
  struct Strides {
    PlaneStrides planes[3];
    YuvMatrix matrix;
    int odd_x, odd_y, chroma_row_shift, v_comes_first;
  };
  static Strides strides_of(const Source& s) {
    return {{narrowed(s.planes[0]), narrowed(s.planes[1]), narrowed(s.planes[2])},
            s.matrix,
            s.odd_x,
            s.odd_y,
            s.chroma_row_shift,
            s.channel_stride < 0};
  }
  Strides strides;
  const uint8_t* first[3];

  FUSEGEN_DEVICE Pixel<uint8_t, 3> at(int y, int x) const {
    const Strides& s = strides;
    const int row = (y + s.odd_y) >> s.chroma_row_shift, column = (x + s.odd_x) >> 1;
    if (!InPairs) {
      return bgr_of(__ldg(first[0] + s.planes[0].offset(y, x)),
                    __ldg(first[1] + s.planes[1].offset(row, column)),
                    __ldg(first[2] + s.planes[2].offset(row, column)), s.matrix);
    }
    const uint16_t* const pairs = reinterpret_cast<const uint16_t*>(first[1] - s.v_comes_first);
    const uint32_t pair = __ldg(pairs + (row * (s.planes[1].row >> 1) + column));
    return bgr_of(__ldg(first[0] + y * s.planes[0].row + x), byte_of(pair, s.v_comes_first),
                  byte_of(pair, 1 - s.v_comes_first), s.matrix);
  }
};

enum class Reading { kWords, kBytes, kYuv, kYuvPairs, kNone };

template <Reading R, int N>
using ReaderFor =
    std::conditional_t<R == Reading::kWords, WordReader,
                       PixelReader<std::conditional_t<R == Reading::kBytes, BytePixels<N>,
                                                      YuvPixels<R == Reading::kYuvPairs>>>>;

// The lowest address of packed three-byte pixels, and the one after the highest.
struct Span {
  uintptr_t begin, end;
};

inline Span span_of(const Source& source, int width, int height) {
  const Plane& plane = source.planes[0];
  const uintptr_t first =
      reinterpret_cast<uintptr_t>(plane.first) - (source.channel_stride < 0 ? 2 : 0);
  const uintptr_t last = first + (height - 1) * plane.row_stride;
  return {minimum(first, last), maximum(first, last) + 3 * width};
}

// The quickest reader for `source`, which is a region of `image`.
inline Reading reading_of(const fusegen_image& image, const Source& source, Region region,
                          int channels) {
  const ptrdiff_t channel = std::abs(source.channel_stride);
  for (const Plane& plane : source.planes) {
    const ptrdiff_t reach =
        std::abs(plane.row_stride) * region.height + std::abs(plane.pixel_stride) * region.width;
    if (reach + 2 * channel > INT32_MAX - 16) return Reading::kNone;
  }
  if (channels == 1) return Reading::kBytes;
  const Plane& first = source.planes[0];
  if (source.is_yuv) {
    const Plane& u = source.planes[1];
    const uintptr_t pairs = reinterpret_cast<uintptr_t>(u.first) - (source.channel_stride < 0);
    const bool in_pairs = kFormats[image.format].family == Family::kYuvSemiPlanar &&
                          first.pixel_stride == 1 && u.pixel_stride == 2 && channel == 1 &&
                          (pairs | u.row_stride) % 2 == 0;
    return in_pairs ? Reading::kYuvPairs : Reading::kYuv;
  }
  if (!source.is_rgb || first.pixel_stride != 3 || channel != 1) return Reading::kBytes;
  // The words at the region's two ends must lie inside the image.
  const Span needed = span_of(source, region.width, region.height);
  const Span given = span_of(source_of(image), image.width, image.height);
  const bool is_inside =
      needed.begin / 4 * 4 >= given.begin && (needed.end + 3) / 4 * 4 <= given.end;
  return is_inside ? Reading::kWords : Reading::kBytes;
}

}  // namespace cuda
}  // namespace
}  // namespace fusegen

#endif
