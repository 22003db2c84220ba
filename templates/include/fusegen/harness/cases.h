// A harness's inputs, and the digests of the reference's results. Include kernel.h first.
#ifndef FUSEGEN_HARNESS_CASES_H_
#define FUSEGEN_HARNESS_CASES_H_

#include <cstdint>
#include <cstring>
#include <string>
#include <vector>

#include "../types.h"
#include "common.h"

namespace harness {

struct Case {
  const char* name;
  fusegen_image image;   // without its planes
  size_t bytes, offset;  // of its memory, and of its first pixel in that
  uint64_t seed;
  bool is_binary;       // only 0 and 255
  size_t frames;        // 1 for an image
  size_t tensor_bytes;  // 0 if the reference refuses the input
  uint32_t digest;
};

// A batch of copies of one image. The counts are for one of them.
struct Workload {
  Case image;
  size_t batch_size;
  uint64_t bytes, operations;
};

struct Suite {
  const char* reference;
  const char* rate;  // the heading of that column
  bool is_float;
  bool mixes;  // whether images of several sizes can be one batch
  int threads;
  std::vector<Case> cases;
  std::vector<Workload> workloads;
};

// SplitMix64, each word's low byte first. A clip repeats seven frames.
inline Bytes pixels_of(const Case& c, size_t frame) {
  Bytes pixels(c.bytes);
  uint64_t state = c.seed + frame % 7, word = 0;
  for (size_t i = 0; i < pixels.size(); ++i, word >>= 8) {
    if (i % 8 == 0) {
      word = state += 0x9e3779b97f4a7c15;
      word = (word ^ word >> 30) * 0xbf58476d1ce4e5b9;
      word = (word ^ word >> 27) * 0x94d049bb133111eb;
      word ^= word >> 31;
    }
    pixels[i] = static_cast<uint8_t>(c.is_binary ? (word & 1) * 255 : word);
  }
  // Any bits would give NaNs and infinities.
  for (size_t i = 0; c.image.depth == FUSEGEN_FLOAT32 && i < pixels.size(); i += 4) {
    int32_t bits;
    std::memcpy(&bits, &pixels[i], 4);
    const float value = static_cast<float>(bits >> 12) / 64;
    std::memcpy(&pixels[i], &value, 4);
  }
  return pixels;
}

inline fusegen_image image_of(const Case& c, const void* pixels) {
  fusegen_image image = c.image;
  image.planes[0] = static_cast<const uint8_t*>(pixels) + c.offset;
  return image;
}

// Turns each -0 of a little-endian float type into 0. The reference does not model that sign.
inline void clear_zero_signs(Bytes& tensor, size_t element) {
  for (size_t at = 0; at < tensor.size(); at += element) {
    uint8_t& top = tensor[at + element - 1];
    bool is_zero = top == 0x80;
    for (size_t i = 0; is_zero && i + 1 < element; ++i) is_zero = tensor[at + i] == 0;
    if (is_zero) top = 0;
  }
}

}  // namespace harness

#endif
