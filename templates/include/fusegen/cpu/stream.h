// Stores that bypass the cache, so that the lines which they fill are not read first.
#ifndef FUSEGEN_CPU_STREAM_H_
#define FUSEGEN_CPU_STREAM_H_

#include <cstring>

#include "prefetch.h"

#if defined(__x86_64__) || defined(_M_X64)
#include <emmintrin.h>
#define FUSEGEN_STREAMS 1
#else
#define FUSEGEN_STREAMS 0
#endif

namespace fusegen {
namespace FUSEGEN_PRIVATE {
namespace cpu {

// A smaller result may still be in the cache when the model reads it.
constexpr size_t kMinStreamedBytes = FUSEGEN_STREAMS ? 24 << 20 : SIZE_MAX;

inline void stream_copy(void* to, const void* from, size_t bytes) {
#if FUSEGEN_STREAMS
  if ((reinterpret_cast<uintptr_t>(to) | bytes) % 16 == 0) {
    for (size_t i = 0; i < bytes / 16; ++i) {
      _mm_stream_si128(static_cast<__m128i*>(to) + i,
                       _mm_loadu_si128(static_cast<const __m128i*>(from) + i));
    }
    return;
  }
#endif
  std::memcpy(to, from, bytes);
}

// Other threads see streamed stores only after this.
inline void finish_streaming() {
#if FUSEGEN_STREAMS
  _mm_sfence();
#endif
}

}  // namespace cpu
}  // namespace FUSEGEN_PRIVATE
}  // namespace fusegen

#endif
