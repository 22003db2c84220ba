// The operations of size rules that C++ has no exact operator for.
#ifndef FUSEGEN_FORMULA_H_
#define FUSEGEN_FORMULA_H_

#include <cmath>

#include "arithmetic.h"

namespace fusegen {
namespace {

inline double float32(double x) { return opaque(static_cast<float>(x)); }
inline double round_down(double x) { return std::floor(x); }
inline double round_up(double x) { return std::ceil(x); }
inline double round_half_even(double x) { return std::nearbyint(x); }

inline double bit_or(double a, double b) {
  const double limit = 4294967296.;
  if (!(a >= 0 && a < limit && b >= 0 && b < limit)) return NAN;
  return static_cast<uint32_t>(a) | static_cast<uint32_t>(b);
}

}  // namespace
}  // namespace fusegen

#endif
