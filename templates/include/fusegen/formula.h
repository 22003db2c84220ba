// The operations of size rules that C++ has no exact operator for.
#ifndef FUSEGEN_FORMULA_H_
#define FUSEGEN_FORMULA_H_

#include <cmath>
#include <initializer_list>

#include "arithmetic.h"

namespace fusegen {
namespace FUSEGEN_PRIVATE {

inline double float32(double x) { return opaque(static_cast<float>(x)); }
inline double round_down(double x) { return std::floor(x); }
inline double round_up(double x) { return std::ceil(x); }
inline double round_half_even(double x) { return std::nearbyint(x); }

inline double square_root(double x) { return std::sqrt(x); }

template <int N>
struct State {
  double value[N];
};

// Calls update(state, row) for each row of a table, and returns the first number of the last state.
template <int Columns, int N, class Update>
double fold(State<N> state, const double* table, double rows, const Update& update) {
  for (int i = 0; i < rows; ++i) state = update(state.value, table + i * Columns);
  return state.value[0];
}

inline double bit_or(double a, double b) {
  const double limit = 4294967296.;
  if (!(a >= 0 && a < limit && b >= 0 && b < limit)) return NAN;
  return static_cast<uint32_t>(a) | static_cast<uint32_t>(b);
}

}  // namespace FUSEGEN_PRIVATE
}  // namespace fusegen

#endif
