// Chooses between SIMD and portable C++, at run time.
#ifndef FUSEGEN_LIDAR_CPU_DISPATCH_H_
#define FUSEGEN_LIDAR_CPU_DISPATCH_H_

#include "../../cpu/simd/vectors.h"
#include "../types.h"

namespace fusegen {
namespace {
namespace lidar {
namespace cpu {

#if FUSEGEN_SIMD
namespace simd = fusegen::cpu::simd;

inline bool uses_simd(const fusegen_options* options) {
  return simd::is_available() && !(options && options->portable);
}
#else
inline bool uses_simd(const fusegen_options*) { return false; }
#endif

}  // namespace cpu
}  // namespace lidar
}  // namespace
}  // namespace fusegen

#endif
