// Floating-point operations that round once, the same way, under any compiler flags.
//
// The headers outside cpu/ keep to C++14, which is what the MMDeploy SDK gives nvcc. All code is in
// unnamed namespaces, so the linker never swaps it for a copy that was built with other flags.
#ifndef FUSEGEN_ARITHMETIC_H_
#define FUSEGEN_ARITHMETIC_H_

#include <cfloat>
#include <cstddef>
#include <cstdint>

#if defined(__FAST_MATH__) || defined(__ASSOCIATIVE_MATH__) || defined(__RECIPROCAL_MATH__) || \
    (defined(__FINITE_MATH_ONLY__) && __FINITE_MATH_ONLY__) || defined(_M_FP_FAST)
#error "fusegen's kernels cannot be exact under fast math: add -fno-fast-math for this file"
#endif
#if FLT_EVAL_METHOD == 1 || FLT_EVAL_METHOD == 2
#error "fusegen's kernels cannot be exact with x87 arithmetic: add -msse2 -mfpmath=sse"
#endif

// Clang defines a macro only for -ffast-math as a whole, so its parts are switched off here.
#if defined(__clang__) && !defined(__CUDACC__) && (defined(__x86_64__) || defined(__i386__))
#pragma float_control(precise, on)
#elif defined(__clang__) && !defined(__CUDACC__)
#pragma clang fp reassociate(off)
#elif defined(_MSC_VER) && !defined(__CUDACC__)
#pragma fp_contract(off)
#endif

#ifdef __CUDACC__
#define FUSEGEN_SHARED __host__ __device__ __forceinline__
#else
#define FUSEGEN_SHARED inline
#endif

#ifdef __CUDA_ARCH__
#define FUSEGEN_UNROLL _Pragma("unroll")
#define FUSEGEN_KEEP_LOOP _Pragma("unroll 1")
#else
#define FUSEGEN_UNROLL
#define FUSEGEN_KEEP_LOOP
#endif

// For code with several callers that runs once a row or less. Inlined or unrolled, it would only
// make a kernel slower to compile.
#if defined(__GNUC__) && !defined(__CUDACC__)
#ifdef __clang__
#define FUSEGEN_NOINLINE inline __attribute__((noinline))
#else
#define FUSEGEN_NOINLINE inline __attribute__((noinline, noclone))
#endif
#define FUSEGEN_SHORT_CODE _Pragma("GCC unroll 1")
#else
#define FUSEGEN_NOINLINE inline
#define FUSEGEN_SHORT_CODE
#endif

// Between these, a switch that misses an enumerator is an error under any warning flags.
#ifdef __GNUC__
#define FUSEGEN_BEGIN_EXHAUSTIVE \
  _Pragma("GCC diagnostic push") _Pragma("GCC diagnostic error \"-Wswitch\"")
#define FUSEGEN_END_EXHAUSTIVE _Pragma("GCC diagnostic pop")
#else
#define FUSEGEN_BEGIN_EXHAUSTIVE
#define FUSEGEN_END_EXHAUSTIVE
#endif

// An unnamed namespace, unless the row sources are linked in: see cpu/factories.h.
#ifdef FUSEGEN_PREBUILT
#define FUSEGEN_PRIVATE prebuilt
namespace fusegen {
namespace prebuilt {}
using namespace prebuilt;
}  // namespace fusegen
#else
#define FUSEGEN_PRIVATE
#endif

namespace fusegen {
namespace FUSEGEN_PRIVATE {

// An optimisation barrier: stops the compiler from contracting a product and a sum into an FMA.
// Pragmas cannot promise that: GCC ignores the standard one, and Clang's yields to -ffp-contract.
template <class T>
FUSEGEN_SHARED T opaque(T x) {
#if defined(__CUDA_ARCH__) || !defined(__GNUC__)
#elif defined(__SSE2__)
  __asm__("" : "+x"(x));
#elif defined(__aarch64__)
  __asm__("" : "+w"(x));
#else
  __asm__("" : "+m"(x));
#endif
  return x;
}

#ifdef __CUDA_ARCH__
FUSEGEN_SHARED float product(float a, float b) { return __fmul_rn(a, b); }
FUSEGEN_SHARED double product(double a, double b) { return __dmul_rn(a, b); }
FUSEGEN_SHARED float quotient(float a, float b) { return __fdiv_rn(a, b); }
FUSEGEN_SHARED int nearest_int(float x) { return __float2int_rn(x); }
FUSEGEN_SHARED int nearest_int(double x) { return __double2int_rn(x); }
#else
FUSEGEN_SHARED float product(float a, float b) { return opaque(a * b); }
FUSEGEN_SHARED double product(double a, double b) { return opaque(a * b); }
FUSEGEN_SHARED float quotient(float a, float b) { return a / b; }
// Rounds half to even. Adding 1.5 * 2^mantissa rounds without a call into libm; the float version
// holds below 2^22.
FUSEGEN_SHARED int nearest_int(float x) { return static_cast<int>(x + 12582912.f) - 12582912; }
FUSEGEN_SHARED int nearest_int(double x) {
  return static_cast<int>(opaque(x + 6755399441055744.) - 6755399441055744.);
}
#endif

template <class T>
FUSEGEN_SHARED T minimum(T a, T b) {
  return b < a ? b : a;
}

template <class T>
FUSEGEN_SHARED T maximum(T a, T b) {
  return a < b ? b : a;
}

template <class T>
FUSEGEN_SHARED T clamped(T x, T low, T high) {
  return minimum(maximum(x, low), high);
}

template <class T>
FUSEGEN_SHARED int floor_int(T x) {
  const int whole = static_cast<int>(x);
  return whole - (x < static_cast<T>(whole));
}

template <class T>
FUSEGEN_SHARED int ceil_int(T x) {
  return -floor_int(-x);
}

template <class T>
FUSEGEN_SHARED T divide_up(T x, T divisor) {
  return (x + divisor - 1) / divisor;
}

FUSEGEN_SHARED uint8_t saturated(int x) { return static_cast<uint8_t>(clamped(x, 0, 255)); }

// Converts a float to a pixel value of type T, as cv::saturate_cast does.
template <class T>
FUSEGEN_SHARED T stored_as(float x) {
  return x;
}

template <>
FUSEGEN_SHARED uint8_t stored_as<uint8_t>(float x) {
  return static_cast<uint8_t>(nearest_int(clamped(x, 0.f, 255.f)));
}

}  // namespace FUSEGEN_PRIVATE
}  // namespace fusegen

#endif
