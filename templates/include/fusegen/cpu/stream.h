// Stores that bypass the cache, so that the lines which they fill are not read first.
#ifndef FUSEGEN_CPU_STREAM_H_
#define FUSEGEN_CPU_STREAM_H_

#include <cstring>

#include "dispatch.h"
#include "factories.h"

namespace fusegen {
namespace FUSEGEN_PRIVATE {
namespace cpu {

#if FUSEGEN_X86_SIMD

// All are multiples of 16 bytes. AVX-512's stores are no quicker.
FUSEGEN_SIMD_FUNCTION void stream_lanes(uint8_t* to, const uint8_t* from, size_t bytes) {
  size_t i = reinterpret_cast<uintptr_t>(to) % simd::kBytes;
  if (i) _mm_stream_si128(reinterpret_cast<__m128i*>(to), simd::load_lane(from));
  for (; i + simd::kBytes <= bytes; i += simd::kBytes)
    _mm256_stream_si256(reinterpret_cast<simd::Ints*>(to + i), simd::load(from + i));
  if (i < bytes) _mm_stream_si128(reinterpret_cast<__m128i*>(to + i), simd::load_lane(from + i));
}

FUSEGEN_COMMON bool can_stream(Isa isa) { return isa != Isa::kPortable; }

FUSEGEN_COMMON void stream_copy(void* to, const void* from, size_t bytes) {
  if ((reinterpret_cast<uintptr_t>(to) | bytes) % 16 == 0)
    return stream_lanes(static_cast<uint8_t*>(to), static_cast<const uint8_t*>(from), bytes);
  std::memcpy(to, from, bytes);
}

FUSEGEN_COMMON void finish_streaming() { _mm_sfence(); }

#else

FUSEGEN_COMMON bool can_stream(Isa) { return false; }
FUSEGEN_COMMON void stream_copy(void* to, const void* from, size_t bytes) {
  std::memcpy(to, from, bytes);
}
FUSEGEN_COMMON void finish_streaming() {}

#endif

}  // namespace cpu
}  // namespace FUSEGEN_PRIVATE
}  // namespace fusegen

#endif
