// The arithmetic of each filter's horizontal sum. simd/sums.h has the same on vectors.
#ifndef FUSEGEN_CPU_SUMS_H_
#define FUSEGEN_CPU_SUMS_H_

#include "../blend.h"

namespace fusegen {
namespace FUSEGEN_PRIVATE {
namespace cpu {

// At most two weights, from 0 to 2048 and together at most 2049.
struct LinearSum {
  static constexpr int kMaxTaps = 2;
  using Weight = int32_t;
  using Result = int16_t;
  static int32_t term(int32_t pixel, Weight weight) { return pixel * weight; }
  static Result finish(int32_t sum) { return linear_intermediate(sum); }
};

// One tap, taken as it is.
struct NearestSum {
  static constexpr int kMaxTaps = 1;
  using Weight = int32_t;
  using Result = uint8_t;
  static int32_t term(int32_t pixel, Weight) { return pixel; }
  static Result finish(int32_t sum) { return static_cast<Result>(sum); }
};

// Two neighbouring bytes, taken as they are. Their weights are 1 and 256.
struct PairSum {
  static constexpr int kMaxTaps = 2;
  using Weight = int32_t;
  using Result = uint16_t;
  static int32_t term(int32_t pixel, Weight weight) { return pixel * weight; }
  static Result finish(int32_t sum) { return static_cast<Result>(sum); }
};

// Weights that are not negative and add up to at most kMaxWeight.
struct Int16Sum {
  static constexpr int kMaxTaps = INT32_MAX;
  static constexpr int kMaxWeight = 127;
  using Weight = int32_t;
  using Result = int16_t;
  static int32_t term(int32_t pixel, Weight weight) { return pixel * weight; }
  static Result finish(int32_t sum) { return static_cast<Result>(sum); }
};

// 16-bit weights.
struct Int32Sum {
  static constexpr int kMaxTaps = INT32_MAX;
  using Weight = int32_t;
  using Result = int32_t;
  static int32_t term(int32_t pixel, Weight weight) { return pixel * weight; }
  static Result finish(int32_t sum) { return sum; }
};

// Weights with 22 fraction bits.
struct PillowSum {
  static constexpr int bits = kFixedBits;
  static constexpr int kMaxTaps = INT32_MAX;
  using Weight = int32_t;
  using Result = uint8_t;
  static uint32_t term(uint32_t pixel, Weight weight) { return pixel * weight; }
  static Result finish(uint32_t sum) { return from_fixed(sum); }
};

// Such a weight is (high << 16) + low. Only `low` needs a product of 32 bits: `high` fits a byte,
// since the positive weights of a sum add up to less than 2, and only 16 bits of its sum count.
struct SplitWeight {
  int16_t low;
  int8_t high;

  explicit SplitWeight(int32_t weight)
      : low(static_cast<int16_t>(weight)), high(static_cast<int8_t>((weight - low) >> 16)) {}
};

// 16-bit weights, with as many fraction bits as fit.
struct TorchSum {
  static constexpr int kMaxTaps = INT32_MAX;
  using Weight = int32_t;
  using Result = uint8_t;
  int bits = kFixedBits;
  static uint32_t term(uint32_t pixel, Weight weight) { return pixel * weight; }
  Result finish(uint32_t sum) const { return from_fixed(sum << (kFixedBits - bits)); }
};

// Adds in order, from the first tap to the last.
struct FloatSum {
  static constexpr int kMaxTaps = INT32_MAX;
  using Weight = float;
  using Result = float;
  static float term(float pixel, Weight weight) { return product(pixel, weight); }
  static Result finish(float sum) { return sum; }
};

}  // namespace cpu
}  // namespace FUSEGEN_PRIVATE
}  // namespace fusegen

#endif
