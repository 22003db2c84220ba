// Compares one SIMD row function with its portable twin. The arguments are the names of an
// instruction set and of the function. Exits with 77 if this processor lacks the instruction set.
#include <cstdio>
#include <map>
#include <string>

#include "fusegen/opencv_taps.h"
#include "row_trial.h"

#define CALL(...) FUSEGEN_CALL(t.isa, __VA_ARGS__)

namespace fusegen {
namespace {
namespace cpu {

// Two of the widest vectors, and then every tail.
constexpr int kMaxLength = 2 * 64 + 1, kVariants = 4;

template <class T>
Row<const T> any_values(Trial& t, int planes = 1) {
  return t.input<T>(t.n, 0, sizeof(T) == 1 ? 255 : 4000, planes);
}

Norm any_norm(Trial& t) { return {t.between(0, 2550) / 10.f, t.between(1, 9999) / 77.f}; }

template <int Step>
void test_deinterleave(Trial& t) {
  CALL(deinterleave<Step>(t.bytes(t.n * Step), t.scratch<uint8_t>(3), t.n));
}

void test_even_bytes(Trial& t) {
  CALL(even_bytes(t.bytes(2 * t.n - 1), t.scratch<uint8_t>().first, t.n));
}

void test_reverse_row(Trial& t) { CALL(reverse_row(t.bytes(t.n), t.output<uint8_t>(t.n), t.n)); }

void test_interleave_pairs(Trial& t) {
  const int pairs = (t.n + 1) / 2;
  const Row<const uint8_t> rows = t.input<uint8_t>(pairs, 0, 255, 2);
  CALL(interleave_pairs(rows.plane(0), rows.plane(1), t.scratch<uint8_t>().first, pairs));
}

void test_gray_from_planes(Trial& t) {
  CALL(gray_from_planes(any_values<uint8_t>(t, 3), t.scratch<uint8_t>().first, t.n));
}

void test_bgr_from_yuv(Trial& t) {
  const int n = t.n + t.n % 2;
  const uint8_t *luma = t.bytes(n), *chroma = t.bytes(n);
  CALL(bgr_from_yuv(luma, chroma, t.variant / 2, yuv_matrix(t.n & 1, t.n & 2),
                    t.scratch<uint8_t>(3), n));
}

void test_vertical_linear(Trial& t) {
  const Row<const int16_t> rows = t.input<int16_t>(t.n, 0, 255 * 128, 2);
  const auto w0 = static_cast<int16_t>(t.between(0, 2048)), w1 = static_cast<int16_t>(2048 - w0);
  CALL(vertical_linear(rows.plane(0), rows.plane(1), w0, w1, t.scratch<uint8_t>().first, t.n));
}

void test_vertical_warp(Trial& t) {
  const Row<const int16_t> rows = t.input<int16_t>(t.n, 0, 255 * kWarpUnit, 2);
  const int fraction = t.between(0, kWarpUnit - 1);
  CALL(vertical_warp(rows.plane(0), rows.plane(1), fraction, t.scratch<uint8_t>().first, t.n));
}

template <int N>
void test_vertical_taps(Trial& t) {
  const Taps<int, N> taps = fixed_point(FilterTaps<N>::at({77, 131, 77. / 131}, t.n));
  const int32_t* rows[N];
  for (const int32_t*& row : rows) row = t.input<int32_t>(t.n, -20 * 2048, 275 * 2048).first;
  uint8_t* const to = t.scratch<uint8_t>().first;
  if constexpr (N == 4) {
    CALL(vertical_cubic(rows, taps.weight, to, t.n));
  } else {
    CALL(vertical_lanczos(rows, taps.weight, to, t.n));
  }
}

void test_vertical_pillow(Trial& t) {
  RowPair pairs[kVariants];
  const int count = t.variant + 1, offset = t.between(0, 9), unit = (1 << kFixedBits) / count;
  for (int k = 0; k < count; ++k) {
    const int32_t weights[2] = {t.between(-unit / 4, unit), t.between(-unit / 4, unit)};
    const Row<const uint8_t> rows = t.input<uint8_t>(offset + t.n, 0, 255, 2);
    pairs[k].set(rows.plane(0), rows.plane(1), weights);
  }
  CALL(vertical_pillow(pairs, count, offset, t.scratch<uint8_t>().first, t.n));
}

template <class T>
void test_add_row(Trial& t) {
  T* const sum = t.scratch<T>().first;
  std::memcpy(sum, any_values<T>(t).first, t.n * sizeof(T));
  CALL(add_row(any_values<T>(t).first, sum, t.n));
}

template <class T>
void test_block_means(Trial& t) {
  const int side = t.variant + (sizeof(T) == 2 ? 2 : 12), area = side * side;
  const Block block = {side, side, 1.f / area};
  CALL(block_means(t.input<T>(t.n, 0, 255 * area).first, block, t.scratch<uint8_t>().first, t.n));
}

void test_add_weighted(Trial& t) {
  float* const sum = t.output<float>(t.n);
  for (const bool is_first : {true, false}) {
    const float weight = t.between(0, 1000) / 999.f;
    CALL(add_weighted(any_values<float>(t).first, weight, is_first, sum, t.n));
  }
}

void test_add_fused(Trial& t) {
  float* const sum = t.output<float>(t.n);
  CALL(add_weighted(any_values<float>(t).first, 0.3f, true, sum, t.n));
  CALL(add_fused(any_values<float>(t).first, t.between(0, 1000) / 999.f, sum, t.n));
}

void test_narrow_row(Trial& t) {
  const int bits = t.between(14, kFixedBits);
  const int32_t* const sums = t.input<int32_t>(t.n, -(40 << bits), 300 << bits).first;
  CALL(narrow_row(sums, bits, t.scratch<uint8_t>().first, t.n));
}

void test_vertical_torch(Trial& t) {
  RowPair pairs[5];
  const int count = t.between(1, 5);
  for (int k = 0; k < count; ++k) {
    const int32_t weights[2] = {t.between(-900, 12000) / count * 256,
                                t.between(-900, 12000) / count * 256};
    pairs[k].set_whole(t.bytes(t.n + 3), t.bytes(t.n + 3), weights, 14);
  }
  CALL(vertical_torch(pairs, count, 3, 14, t.scratch<uint8_t>().first, t.n));
}

void test_horizontal_torch(Trial& t) {
  constexpr int kLimit = 11;
  std::vector<TapRange> ranges(t.n);
  for (int x = 0; x < t.n; ++x) ranges[x] = {x, t.between(1, kLimit)};
  const float* const pixels = t.input<float>(3 * (t.n + kLimit), -900, 900).first;
  const float* const weights = t.input<float>(t.n * kLimit, -90, 900).first;
  CALL(horizontal_torch(pixels, ranges.data(), weights, kLimit, t.scratch<float>(3), t.n));
}

void test_round_row(Trial& t) {
  CALL(round_row(t.input<float>(t.n, -80, 2200).first, t.scratch<uint8_t>().first, t.n));
}

template <Scaling S, class T>
void test_normalize_row(Trial& t) {
  const Norm norm = any_norm(t);
  CALL(normalize_row<S>(any_values<T>(t).first, norm, t.output<float>(t.n), t.n));
}

void test_byte_divider(Trial& t) {
  Arena arena(nullptr, 0);
  ByteDivider({arena, t.isa}, any_norm(t)).visit([&](const auto& divide) {
    divide(t.bytes(t.n), t.output<float>(t.n), t.n);
  });
}

void test_fill_row(Trial& t) { CALL(fill_row(1.5f, t.output<float>(t.n), t.n)); }

void test_float16_row(Trial& t) {
  CALL(float16_row(t.input<float>(t.n, -600000, 600000).first, t.output<uint16_t>(t.n), t.n));
}

void test_quantize_row(Trial& t) {
  const Quantization q = {0.25f * (t.variant + 1), t.between(0, 127), t.variant % 2 * -128};
  CALL(quantize_row(t.input<float>(t.n, -900, 900).first, q, t.scratch<uint8_t>().first, t.n));
}

template <class T>
void test_interleave(Trial& t) {
  CALL(interleave(any_values<T>(t, 3), t.output<T>(3 * t.n), t.n));
}

// Planes or pixels, for a horizontal pass.
class GivenRows final : public Rows<uint8_t> {
 public:
  GivenRows(Trial& t, int columns, int row_channels, int row_step)
      : Rows(columns, row_channels, row_step),
        row_(step == 1 ? t.input<uint8_t>(width, 0, 255, channels)
                       : Row<const uint8_t>{t.bytes(width * step), 1}) {}

  Row<const uint8_t> read(int) override { return row_; }
  void write(int, Row<uint8_t>) override { std::abort(); }

 private:
  const Row<const uint8_t> row_;
};

// The ratio and the number of taps decide which gather runs, so they vary with the length.
template <class Sum, int MaxTaps, int LowestWeight, int HighestWeight>
void test_horizontal(Trial& t) {
  const double ratios[] = {0.3, 1, 1.3, 1.9, 2.6, 3.4, 4, 5.5, 7, 11, 23};
  const double ratio = ratios[t.n % std::size(ratios)];
  const int steps[kVariants] = {1, 1, 3, 4}, channels = t.variant == 0 ? 1 : 3;
  const int taps = t.between(1, MaxTaps), columns = ceil_int(t.n * ratio);
  GivenRows source(t, columns, channels, steps[t.variant]);
  Arena arena(nullptr, 0);
  HorizontalPass<Sum> pass(source, t.n, taps, {arena, t.isa});
  pass.prepare({0, columns}, [&](int x, typename Sum::Weight* weights) {
    for (int k = 0; k < taps; ++k) {
      weights[k] = static_cast<typename Sum::Weight>(t.between(LowestWeight, HighestWeight)) / taps;
    }
    return TapRange{static_cast<int>(x * ratio) - taps / 2, taps};
  });
  pass(0, 0, t.scratch<typename Sum::Result>(channels));
}

using Test = void (*)(Trial&);
const std::map<std::string, std::vector<Test>> kTests = {
    {"deinterleave", {test_deinterleave<3>, test_deinterleave<4>}},
    {"even_bytes", {test_even_bytes}},
    {"reverse_row", {test_reverse_row}},
    {"interleave_pairs", {test_interleave_pairs}},
    {"gray_from_planes", {test_gray_from_planes}},
    {"bgr_from_yuv", {test_bgr_from_yuv}},
    {"vertical_linear", {test_vertical_linear}},
    {"vertical_warp", {test_vertical_warp}},
    {"vertical_cubic", {test_vertical_taps<4>}},
    {"vertical_lanczos", {test_vertical_taps<8>}},
    {"vertical_pillow", {test_vertical_pillow}},
    {"add_row", {test_add_row<int16_t>, test_add_row<int32_t>}},
    {"block_means", {test_block_means<int16_t>, test_block_means<int32_t>}},
    {"add_weighted", {test_add_weighted}},
    {"add_fused", {test_add_fused}},
    {"narrow_row", {test_narrow_row}},
    {"vertical_torch", {test_vertical_torch}},
    {"horizontal_torch", {test_horizontal_torch}},
    {"round_row", {test_round_row}},
    {"normalize_row",
     {test_normalize_row<Scaling::kMultiply, uint8_t>,
      test_normalize_row<Scaling::kMultiply, float>, test_normalize_row<Scaling::kDivide, uint8_t>,
      test_normalize_row<Scaling::kDivide, float>}},
    {"ByteDivider", {test_byte_divider}},
    {"fill_row", {test_fill_row}},
    {"float16_row", {test_float16_row}},
    {"quantize_row", {test_quantize_row}},
    {"interleave", {test_interleave<uint8_t>, test_interleave<uint16_t>, test_interleave<float>}},
    {"Horizontal<LinearSum>", {test_horizontal<LinearSum, 2, 0, 2048>}},
    {"Horizontal<NearestSum>", {test_horizontal<NearestSum, 1, 1, 1>}},
    {"Horizontal<Int16Sum>", {test_horizontal<Int16Sum, 11, 0, Int16Sum::kMaxWeight>}},
    {"Horizontal<Int32Sum>", {test_horizontal<Int32Sum, 8, -4000, 16000>}},
    {"Horizontal<PillowSum>", {test_horizontal<PillowSum, 19, -(1 << 21), 1 << 23>}},
    {"Horizontal<FloatSum>", {test_horizontal<FloatSum, 7, 0, 999>}},
};

int compare(Isa isa, const std::vector<Test>& overloads) {
  for (size_t overload = 0; overload < overloads.size(); ++overload) {
    for (int n = 1; n <= kMaxLength; ++n) {
      for (int variant = 0; variant < kVariants; ++variant) {
        Trial portable(Isa::kPortable, n, variant), simd(isa, n, variant);
        overloads[overload](portable);
        overloads[overload](simd);
        if (!simd.result().empty() && simd.result() == portable.result()) continue;
        std::printf("overload %zu differs at length %d, variant %d\n", overload, n, variant);
        return 1;
      }
    }
  }
  return 0;
}

}  // namespace cpu
}  // namespace
}  // namespace fusegen

int main(int, char** arguments) {
  using namespace fusegen::cpu;
  for (const Isa isa : {Isa::kSimd, Isa::kAvx512}) {
    if (isa <= best_isa() && std::string(name_of(isa)) == arguments[1]) {
      return compare(isa, kTests.at(arguments[2]));
    }
  }
  return 77;
}
