// A sine and cosine with the same bits on every CPU and GPU, which no two maths libraries promise.
#ifndef FUSEGEN_TRIGONOMETRY_H_
#define FUSEGEN_TRIGONOMETRY_H_

#include "arithmetic.h"

namespace fusegen {
namespace {

FUSEGEN_SHARED double pi() { return 3.141592653589793; }

struct SineCosine {
  double sine, cosine;
};

// The Taylor series of the sine or cosine from the term in x^first on, over that term.
template <int First>
FUSEGEN_SHARED double taylor_tail(double x2) {
  double sum = 1;
  FUSEGEN_UNROLL
  for (int n = First + 16; n > First; n -= 2) {
    sum = 1 - product(product(x2, 1. / (n * (n - 1))), sum);
  }
  return sum;
}

// Within one unit in the last place, for angles of a few turns.
FUSEGEN_SHARED SineCosine sine_cosine(double angle) {
  // pi/2 in two parts. The first is short enough that its multiples are exact.
  const double coarse = 1.5707963267341256, fine = 6.077100506506192e-11;
  const int quadrant = nearest_int(product(angle, 2 / pi()));
  const double rough = angle - quadrant * coarse;
  const double correction = product(static_cast<double>(quadrant), fine);
  const double x = rough - correction;
  const double lost = (rough - x) - correction;

  const double x2 = product(x, x);
  const double half_x2 = product(x2, 0.5);
  const double cubic = product(product(x, x2) / 6, taylor_tail<3>(x2));
  const double quartic = product(product(x2, x2) / 24, taylor_tail<4>(x2));
  const double leading = 1 - half_x2;
  const double sine = x + (product(lost, leading) - cubic);
  const double cosine = leading + (((1 - leading) - half_x2) + (quartic - product(x, lost)));

  const double sign = quadrant & 2 ? -1 : 1;
  return quadrant & 1 ? SineCosine{sign * cosine, -sign * sine}
                      : SineCosine{sign * sine, sign * cosine};
}

}  // namespace
}  // namespace fusegen

#endif
