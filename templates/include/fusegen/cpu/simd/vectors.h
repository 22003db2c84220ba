// Chooses the instruction sets. Define FUSEGEN_SIMD or FUSEGEN_AVX512 as 0 to leave one out.
#ifndef FUSEGEN_CPU_SIMD_VECTORS_H_
#define FUSEGEN_CPU_SIMD_VECTORS_H_

// GCC for Windows spills AVX registers to stack slots that it fails to align (its bug 54412).
#ifndef FUSEGEN_SIMD
#if defined(_WIN32) && defined(__GNUC__) && !defined(__clang__)
#define FUSEGEN_SIMD 0
#elif defined(__x86_64__) || (defined(_M_X64) && !defined(_M_ARM64EC)) || defined(__AARCH64EL__)
#define FUSEGEN_SIMD 1
#else
#define FUSEGEN_SIMD 0
#endif
#endif

#if FUSEGEN_SIMD && !defined(__AARCH64EL__)
#define FUSEGEN_X86_SIMD 1
#else
#define FUSEGEN_X86_SIMD 0
#endif

#ifndef FUSEGEN_AVX512
#if FUSEGEN_SIMD && defined(__x86_64__) && !defined(_WIN32) && \
    (__GNUC__ >= 9 || __clang_major__ >= 10)
#define FUSEGEN_AVX512 1
#else
#define FUSEGEN_AVX512 0
#endif
#endif

#if FUSEGEN_SIMD
#ifdef __AARCH64EL__
#include "neon.h"
#else
#include "avx2.h"
#endif

// Loops over channels must vanish, even at -O2, for their arrays to stay in registers.
#ifdef __GNUC__
#define FUSEGEN_SIMD_UNROLL _Pragma("GCC unroll 8")
#define FUSEGEN_SIMD_KEEP_LOOP _Pragma("GCC unroll 1")
#else
#define FUSEGEN_SIMD_UNROLL
#define FUSEGEN_SIMD_KEEP_LOOP
#endif

#define FUSEGEN_ISA simd
#include "common.h"
#undef FUSEGEN_ISA

#endif
#endif
