// Prints how many of all lanczos positions, and of some angles, disagree with the C library.
#include <cmath>
#include <cstdio>
#include <cstring>

#include "fusegen/opencv_taps.h"

// The textbook window, by the angle-sum identity that OpenCV uses.
bool agrees_with_libm(float reach) {
  float ours[8], expected[8], sum = 0;
  const double quarter = M_PI / 4, first = -double{reach} * quarter, r = std::sqrt(0.5);
  const double turn[8] = {1, -r, 0, r, -1, r, 0, -r};
  for (int k = 0; k < 8; ++k) {
    const double angle = (reach - static_cast<float>(k)) * quarter;
    const double sine = turn[k] * std::sin(first) + turn[(k + 6) % 8] * std::cos(first);
    expected[k] = std::fabs(reach - k) < 1e-6f ? 1e30f : static_cast<float>(sine / (angle * angle));
    sum += expected[k];
  }
  for (float& weight : expected) weight *= 1.f / sum;
  fusegen::lanczos_weights(reach, ours);
  return std::memcmp(ours, expected, sizeof ours) == 0;
}

int main() {
  int positions = 0, wrong_weights = 0, wrong_angles = 0;
  for (float reach = 3; reach <= 4; reach = std::nextafter(reach, 5.f), ++positions) {
    wrong_weights += !agrees_with_libm(reach);
  }
  for (double angle = -10; angle < 10; angle += 1e-5) {
    const auto is_near = [](double a, double b) { return a == b || std::nextafter(a, b) == b; };
    const fusegen::SineCosine ours = fusegen::sine_cosine(angle);
    wrong_angles += !is_near(ours.sine, std::sin(angle)) || !is_near(ours.cosine, std::cos(angle));
  }
  std::printf("%d %d %d\n", positions, wrong_weights, wrong_angles);
}
