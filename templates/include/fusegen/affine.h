// Affine maps, and the fixed-point coordinates of OpenCV's warpAffine.
#ifndef FUSEGEN_AFFINE_H_
#define FUSEGEN_AFFINE_H_

#include <cmath>
#include <utility>

#include "arithmetic.h"

namespace fusegen {
namespace FUSEGEN_PRIVATE {

struct Point {
  double x, y;
};

// (x, y) goes to (a x + b y + c, d x + e y + f).
struct Affine {
  double a, b, c, d, e, f;
};

inline Affine inverse(const Affine& m) {
  const double determinant = product(m.a, m.e) - product(m.b, m.d);
  const double scale = determinant != 0 ? 1 / determinant : NAN;
  const double a = product(m.e, scale), b = product(m.b, -scale);
  const double d = product(m.d, -scale), e = product(m.a, scale);
  return {a, b, product(-a, m.c) - product(b, m.f), d, e, product(-d, m.c) - product(e, m.f)};
}

// Gaussian elimination, as in cv::getAffineTransform. A closed form would round differently, and
// now and then move a sampling position. Collinear points give NaN.
inline Affine map_between(const Point (&source)[3], const Point (&target)[3]) {
  double system[6][7] = {};
  for (int i = 0; i < 6; ++i) {
    double* terms = system[i] + (i % 2) * 3;
    terms[0] = source[i / 2].x;
    terms[1] = source[i / 2].y;
    terms[2] = 1;
    system[i][6] = i % 2 ? target[i / 2].y : target[i / 2].x;
  }
  for (int i = 0; i < 6; ++i) {
    int pivot = i;
    for (int j = i + 1; j < 6; ++j) {
      if (std::fabs(system[j][i]) > std::fabs(system[pivot][i])) pivot = j;
    }
    if (!(std::fabs(system[pivot][i]) >= 100 * DBL_EPSILON)) return {NAN, NAN, NAN, NAN, NAN, NAN};
    for (int k = i; k < 7; ++k) std::swap(system[i][k], system[pivot][k]);
    const double scale = opaque(-1 / system[i][i]);
    for (int j = i + 1; j < 6; ++j) {
      const double factor = product(system[j][i], scale);
      for (int k = i + 1; k < 7; ++k) system[j][k] += product(factor, system[i][k]);
    }
  }
  double m[6];
  for (int i = 5; i >= 0; --i) {
    double rest = system[i][6];
    for (int k = i + 1; k < 6; ++k) rest -= product(system[i][k], m[k]);
    m[i] = rest / system[i][i];
  }
  return {m[0], m[1], m[2], m[3], m[4], m[5]};
}

// A source position is the sum of a row's term and a column's, each in 1/1024 pixel, cut to 1/32.
struct WarpTerm {
  int x, y;
};

enum : int { kWarpBits = 5, kWarpUnit = 1 << kWarpBits };

FUSEGEN_SHARED WarpTerm warp_column(const Affine& to_source, int x) {
  const double at = x;
  return {nearest_int(product(to_source.a, at) * 1024),
          nearest_int(product(to_source.d, at) * 1024)};
}

FUSEGEN_SHARED WarpTerm warp_row(const Affine& to_source, int y) {
  const double at = y;
  return {nearest_int((product(to_source.b, at) + to_source.c) * 1024) + kWarpUnit / 2,
          nearest_int((product(to_source.e, at) + to_source.f) * 1024) + kWarpUnit / 2};
}

// Whether every term and sum fits 32 bits. False for NaN.
inline bool warp_fits(const Affine& m, int width, int height) {
  const auto fits = [&](double by_x, double by_y, double shift) {
    const double along_x = std::fabs(product(by_x, width - 1.));
    const double last = std::fabs(product(by_y, height - 1.) + shift), limit = (1 << 20) - 1;
    return along_x <= limit && last <= limit && std::fabs(shift) <= limit;
  };
  return fits(m.a, m.b, m.c) && fits(m.d, m.e, m.f);
}

struct WarpTap {
  int pixel, fraction;
};

FUSEGEN_SHARED WarpTap warp_tap(int row_term, int column_term) {
  const int position = (row_term + column_term) >> (10 - kWarpBits);
  return {position >> kWarpBits, position & (kWarpUnit - 1)};
}

FUSEGEN_SHARED int warp_blend(int p0, int p1, int fraction) {
  return p0 * (kWarpUnit - fraction) + p1 * fraction;
}

FUSEGEN_SHARED uint8_t warp_blend_rows(int r0, int r1, int fraction) {
  return static_cast<uint8_t>((warp_blend(r0, r1, fraction) + 512) >> (2 * kWarpBits));
}

}  // namespace FUSEGEN_PRIVATE
}  // namespace fusegen

#endif
