// The row functions, once for each instruction set: in namespace `simd`, and again in `avx512`. A
// function's target cannot be a template argument, so their headers are included twice.
#ifndef FUSEGEN_CPU_SIMD_ROWS_H_
#define FUSEGEN_CPU_SIMD_ROWS_H_

#include <cstdlib>

#include "../portable.h"
#include "vectors.h"

// clang-format off
#define FUSEGEN_ISA simd
#include "gather.h"
#include "sums.h"
#include "output.h"
#include "vertical.h"
#include "horizontal.h"
#include "unpack.h"
#undef FUSEGEN_ISA

#if FUSEGEN_AVX512
#define FUSEGEN_AVX512_FUNCTION \
  inline __attribute__((target("avx2,fma,f16c,avx512f,avx512bw,avx512vbmi,avx512vnni")))
#define FUSEGEN_ISA avx512
#pragma push_macro("FUSEGEN_SIMD_FUNCTION")
#undef FUSEGEN_SIMD_FUNCTION
#define FUSEGEN_SIMD_FUNCTION FUSEGEN_AVX512_FUNCTION
#include "avx512.h"
#include "common.h"
#include "gather_avx512.h"
#include "sums.h"
#include "output.h"
#include "vertical.h"
#include "horizontal.h"
#include "unpack.h"
#pragma pop_macro("FUSEGEN_SIMD_FUNCTION")
#undef FUSEGEN_ISA
#endif
// clang-format on

#endif
