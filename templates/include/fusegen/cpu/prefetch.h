// A portable software prefetch.
#ifndef FUSEGEN_CPU_PREFETCH_H_
#define FUSEGEN_CPU_PREFETCH_H_

#include <cstddef>
#include <cstdint>

#include "../arithmetic.h"

#ifdef _M_X64
#include <intrin.h>
#endif

#ifdef __GNUC__
#define FUSEGEN_ALWAYS_INLINE __attribute__((always_inline)) inline
#else
#define FUSEGEN_ALWAYS_INLINE inline
#endif

namespace fusegen {
namespace FUSEGEN_PRIVATE {
namespace cpu {

// The address need not be valid. GCC would drop a call that it had not inlined.
#ifdef __GNUC__
FUSEGEN_ALWAYS_INLINE void prefetch(const void* base, ptrdiff_t bytes) {
  __builtin_prefetch(reinterpret_cast<const char*>(reinterpret_cast<uintptr_t>(base) + bytes));
}
#elif defined(_M_X64)
inline void prefetch(const void* base, ptrdiff_t bytes) {
  _mm_prefetch(static_cast<const char*>(base) + bytes, _MM_HINT_T0);
}
#else
inline void prefetch(const void*, ptrdiff_t) {}
#endif

}  // namespace cpu
}  // namespace FUSEGEN_PRIVATE
}  // namespace fusegen

#endif
