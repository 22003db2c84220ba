// Compares one SIMD row function with its portable twin. The arguments are the names of an
// instruction set and of the function. Exits with 77 if this processor lacks the instruction set.
#include <cstdio>
#include <map>
#include <string>

#include "fusegen/cpu/input_rows.h"
#include "fusegen/cpu/output_rows.h"
#include "fusegen/cpu/transposed_pass.h"
#include "fusegen/opencv_taps.h"
#include "row_trial.h"

#define CALL(...) FUSEGEN_CALL(t.isa, __VA_ARGS__)

namespace fusegen {
namespace {
namespace cpu {

// Two of the widest vectors, and then every tail.
constexpr int kMaxLength = 2 * 64 + 1, kVariants = 4;
// Around a run of levels, and long enough for a string store.
constexpr int kLongLengths[] = {511, 512, 519, 1060, 2050};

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

void test_bgr_from_yuv444(Trial& t) {
  const Row<const uint16_t> samples = t.input<uint16_t>(t.n, 0, 65535, 2);
  CALL(bgr_from_yuv444(samples.plane(0), samples.plane(1), t.variant / 2,
                       yuv_matrix(t.n & 1, t.n & 2), t.scratch<uint8_t>(3), t.n));
}

// Three planes of the caller's output, in either order.
struct ScaledOutput {
  LevelScale scales[3];
  Band<float> band;

  ScaledOutput(Trial& t, int rows)
      : band{{0, rows}, {t.output<float>(3 * rows * t.n), rows * t.n}, t.n} {
    for (LevelScale& scale : scales) {
      const Norm norm = any_norm(t);
      scale = {norm.mean, norm.factor, norm.factor / 3e7f};
    }
    if (t.n % 3 == 0) band.top = band.top.swapped();
  }

  ScaledRow row(int y) const { return {band.row(y), scales}; }
};

void test_scale_levels(Trial& t) {
  const ScaledOutput output(t, 1);
  CALL(scale_levels(any_values<uint8_t>(t, 3), output.row(0), 3, t.n));
}

LinearBlend any_blend(Trial& t, LinearBlend) {
  const int upper = t.between(0, 2048);
  return {static_cast<int16_t>(upper), static_cast<int16_t>(2048 - upper)};
}
WarpBlend any_blend(Trial& t, WarpBlend) { return WarpBlend::at(t.between(0, kWarpUnit - 1)); }
NoBlend any_blend(Trial&, NoBlend) { return {}; }
Block any_blend(Trial& t, Block) {
  const int side = 2 + t.n % 3;
  return {side, side, 1.f / (side * side)};
}

template <class Blend, int Unit, bool IsScaled>
void test_vertical_blend(Trial& t) {
  const Row<const int16_t> above = t.input<int16_t>(t.n, 0, 255 * Unit, 3);
  const Row<const int16_t> below = t.input<int16_t>(t.n, 0, 255 * Unit, 3);
  const Blend blend = any_blend(t, Blend{});
  if constexpr (IsScaled) {
    const ScaledOutput output(t, 1);
    CALL(vertical_blend(above, below, blend, output.row(0), 3, t.n));
  } else {
    CALL(vertical_blend(above, below, blend, t.scratch<uint8_t>(3), 3, t.n));
  }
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

template <class Sum, int Bits>
void test_vertical_pillow(Trial& t) {
  const int count = t.variant + 1, unit = ((1 << Bits) - (1 << Bits) / 50) / count;
  const uint8_t* rows[2 * kVariants];
  WeightPair weights[kVariants];
  for (int k = 0; k < 2 * count; ++k) {
    rows[k] = t.bytes(3 * t.n);
    weights[k / 2].set(k % 2, SplitWeight(t.between(-unit / 4, unit)));
  }
  Sum sum;
  if constexpr (std::is_same_v<Sum, TorchSum>) sum.bits = Bits;
  CALL(vertical_pillow({rows, t.n, weights, count}, sum, t.scratch<uint8_t>(3), 3, t.n));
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

void test_add_two_weighted(Trial& t) {
  float* const sum = t.output<float>(t.n);
  for (const bool is_first : {true, false}) {
    const float *upper = any_values<float>(t).first, *lower = any_values<float>(t).first;
    const float upper_weight = t.between(0, 1000) / 999.f,
                lower_weight = t.between(0, 1000) / 999.f;
    CALL(add_two_weighted(upper, upper_weight, lower, lower_weight, is_first, sum, t.n));
  }
}

void test_add_fused(Trial& t) {
  float* const sum = t.output<float>(t.n);
  CALL(add_weighted(any_values<float>(t).first, 0.3f, true, sum, t.n));
  CALL(add_fused(any_values<float>(t).first, t.between(0, 1000) / 999.f, sum, t.n));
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

void test_fill_runs(Trial& t) {
  const int pitch = t.n + t.variant;
  CALL(fill_runs(1.5f, t.output<float>(pitch + t.n), pitch, 2, t.n));
}

void test_float16_row(Trial& t) {
  CALL(float16_row(t.input<float>(t.n, -600000, 600000).first, t.output<uint16_t>(t.n), t.n));
}

void test_bfloat16_row(Trial& t) {
  CALL(bfloat16_row(t.input<float>(t.n, -600000, 600000).first, t.output<uint16_t>(t.n), t.n));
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
  GivenRows(Trial& t, int columns, int row_channels, int row_step, int rows = 1)
      : Rows(columns, row_channels, row_step),
        top_(step == 1 ? t.input<uint8_t>(width, 0, 255, channels)
                       : Row<const uint8_t>{t.bytes(rows * width * step), 1}) {
    if (step > 1 || t.n % 2) stride = width * step;
    if (step > 1 && t.n % 4 == 0) top_ = top_.swapped();
  }

  Row<const uint8_t> read(int y) override { return top_ + y * stride; }
  Row<const uint8_t> in_place(Span rows) const override { return top_ + rows.begin * stride; }
  void write(int y, Row<uint8_t> to) override {
    for (int c = 0; c < channels; ++c) {
      for (int x = 0; x < width; ++x) to.plane(c)[x] = read(y).plane(c)[x * step];
    }
  }

 private:
  Row<const uint8_t> top_;
};

// The ratio and the number of taps decide which gather runs, so they vary with the length.
double ratio_for(const Trial& t) {
  const double ratios[] = {0.3, 1, 1.3, 1.9, 2.6, 3.4, 4, 5.5, 7, 11, 23};
  return ratios[t.n % std::size(ratios)];
}

template <class Sum, class WeightOf>
void prepare(Trial& t, HorizontalPass<Sum>& pass, int columns, int taps, Arena& arena,
             WeightOf weight_of) {
  pass.allocate(t.n, taps, {arena, t.isa});
  pass.fill({0, columns}, [&](int x, typename Sum::Weight* weights) {
    for (int k = 0; k < taps; ++k) weights[k] = weight_of(k);
    const int first = static_cast<int>(x * ratio_for(t));
    return TapRange{std::is_same_v<Sum, PairSum> ? first : first - taps / 2, taps};
  });
}

template <class Sum, int MaxTaps, int LowestWeight, int HighestWeight>
void test_horizontal(Trial& t) {
  const int steps[kVariants] = {1, 1, 3, 4}, channels = t.variant == 0 ? 1 : 3;
  const int taps = t.between(1, MaxTaps);
  GivenRows source(t, ceil_int(t.n * ratio_for(t)), channels, steps[t.variant]);
  Sum sum;
  if constexpr (std::is_same_v<Sum, TorchSum>) sum.bits = t.between(14, 16);
  Arena arena(nullptr, 0);
  HorizontalPass<Sum> pass(source, sum);
  prepare(t, pass, source.width, taps, arena, [&](int) {
    return static_cast<typename Sum::Weight>(t.between(LowestWeight, HighestWeight)) / taps;
  });
  pass(0, 1, t.scratch<typename Sum::Result>(channels));
}

// The portable side takes a row at a time, as NEON does.
template <class Sum, int LowestWeight, int HighestWeight>
void test_transposed(Trial& t) {
  const int taps = t.between(1, 27), columns = ceil_int(t.n * ratio_for(t)) + taps;
  // A band of fewer rows is not read in place.
  const int height = t.variant < 2 ? kTransposedRows : 5;
  GivenRows source(t, columns, 3, 3 + t.variant % 2, height);
  Sum sum;
  if constexpr (std::is_same_v<Sum, TorchSum>) sum.bits = t.between(14, 16);
  const auto taps_of = [&](int x, int32_t* weights) {
    for (int k = 0; k < taps; ++k) weights[k] = t.between(LowestWeight, HighestWeight) / taps;
    if (taps == 1 && x % 2) weights[0] = HighestWeight;
    return TapRange{static_cast<int>(x * ratio_for(t)), taps};
  };
  ResizeJob job(Filter::kPillowBox, {{columns, t.n, 1}, {height, 1, 1}, {}, false, 0, 0}, {0, t.n});
  job.source = {0, columns};
  Arena arena(nullptr, 0);
  const Context context = {arena, t.isa};
  Row<uint8_t> to[kTransposedRows];
  uint8_t* firsts[kTransposedRows];
  for (int y = 0; y < kTransposedRows; ++y) {
    to[y] = t.scratch<uint8_t>(3, y < height);
    firsts[y] = to[y].first;
  }
  if (FUSEGEN_X86_SIMD && t.isa != Isa::kPortable)
    return (*transposed_pass<Sum>(context, source, sum, job, taps, taps_of))(0, firsts,
                                                                             to->distance);
  HorizontalPass<Sum> pass(source, sum);
  job.prepare(pass, taps, context, taps_of);
  for (int y = 0; y < height; ++y) pass(y, 0, to[y]);
}

void test_pairs(Trial& t) {
  GivenRows source(t, ceil_int(t.n * ratio_for(t)) + 1, 1, 1);
  Arena arena(nullptr, 0);
  HorizontalPass<PairSum> pass(source);
  prepare(t, pass, source.width, 2, arena, [](int k) { return k ? 256 : 1; });
  pass(0, 1, t.scratch<uint16_t>());
}

// The portable side takes a pass at a time, as a row too short for the direct loop does.
template <class Sum, class Blend, int Taps, int HighestWeight>
void test_direct(Trial& t) {
  constexpr bool kIsBlock = std::is_same_v<Blend, Block>;
  BlendedRow<Blend> rows[2];
  for (int y = 0; y < 2; ++y) {
    rows[y] = {{3 * y, std::is_same_v<Blend, NoBlend> ? 1 : t.between(1, 2)},
               any_blend(t, Blend{})};
    if constexpr (kIsBlock) rows[y].rows.size = rows[y].how.height;
  }
  GivenRows source(t, ceil_int(t.n * ratio_for(t)), 3, 3 + t.variant % 2, rows[1].rows.end());
  Arena arena(nullptr, 0);
  HorizontalPass<Sum> pass(source);
  prepare(t, pass, source.width, kIsBlock ? rows[0].rows.size : Taps, arena,
          [&](int) { return t.between(1, HighestWeight); });
  const ScaledOutput output(t, 2);
  if (pass.blend(rows, output.band, output.scales)) return;
  if (t.isa != Isa::kPortable && t.n >= 32) std::abort();

  Row<typename Sum::Result> sums[4];
  for (auto& row : sums) row = Context{arena, t.isa}.scratch_row<typename Sum::Result>(t.n, 3);
  for (int y = 0; y < 2; ++y) {
    const int count = rows[y].rows.size;
    for (int k = 0; k < count; ++k) pass(rows[y].rows.begin + k, 0, sums[k]);
    portable::write_levels(output.row(y), 3, t.n, [&](int c, int x) -> uint8_t {
      if constexpr (kIsBlock) {
        BlockSum<uint8_t> block;
        for (int k = 0; k < count; ++k) block.sum += sums[k].plane(c)[x];
        return block.mean(rows[y].how);
      } else if constexpr (std::is_same_v<Blend, NoBlend>) {
        return sums[0].plane(c)[x];
      } else {
        return rows[y].how(sums[0].plane(c)[x], sums[count - 1].plane(c)[x]);
      }
    });
  }
}

using Test = void (*)(Trial&);
const std::map<std::string, std::vector<Test>> kTests = {
    {"deinterleave", {test_deinterleave<3>, test_deinterleave<4>}},
    {"even_bytes", {test_even_bytes}},
    {"reverse_row", {test_reverse_row}},
    {"interleave_pairs", {test_interleave_pairs}},
    {"gray_from_planes", {test_gray_from_planes}},
    {"bgr_from_yuv", {test_bgr_from_yuv}},
    {"bgr_from_yuv444", {test_bgr_from_yuv444}},
    {"scale_levels", {test_scale_levels}},
    {"vertical_blend",
     {test_vertical_blend<LinearBlend, 128, false>, test_vertical_blend<LinearBlend, 128, true>,
      test_vertical_blend<WarpBlend, kWarpUnit, false>,
      test_vertical_blend<WarpBlend, kWarpUnit, true>}},
    {"vertical_cubic", {test_vertical_taps<4>}},
    {"vertical_lanczos", {test_vertical_taps<8>}},
    {"vertical_pillow",
     {test_vertical_pillow<PillowSum, kFixedBits>, test_vertical_pillow<TorchSum, 15>}},
    {"add_row", {test_add_row<int16_t>, test_add_row<int32_t>}},
    {"block_means", {test_block_means<int16_t>, test_block_means<int32_t>}},
    {"add_weighted", {test_add_weighted}},
    {"add_two_weighted", {test_add_two_weighted}},
    {"add_fused", {test_add_fused}},
    {"horizontal_torch", {test_horizontal_torch}},
    {"round_row", {test_round_row}},
    {"normalize_row",
     {test_normalize_row<Scaling::kMultiply, uint8_t>,
      test_normalize_row<Scaling::kMultiply, float>, test_normalize_row<Scaling::kDivide, uint8_t>,
      test_normalize_row<Scaling::kDivide, float>}},
    {"fill_runs", {test_fill_runs}},
    {"float16_row", {test_float16_row}},
    {"bfloat16_row", {test_bfloat16_row}},
    {"quantize_row", {test_quantize_row}},
    {"interleave", {test_interleave<uint8_t>, test_interleave<uint16_t>, test_interleave<float>}},
    {"Horizontal<LinearSum>", {test_horizontal<LinearSum, 2, 0, 2048>}},
    {"Horizontal<NearestSum>", {test_horizontal<NearestSum, 1, 1, 1>}},
    {"Horizontal<Int16Sum>", {test_horizontal<Int16Sum, 11, 0, Int16Sum::kMaxWeight>}},
    {"Horizontal<Int32Sum>", {test_horizontal<Int32Sum, 8, -4000, 16000>}},
    {"Horizontal<PillowSum>", {test_horizontal<PillowSum, 19, -(1 << 21), 127 << 16>}},
    {"Horizontal<TorchSum>", {test_horizontal<TorchSum, 19, -9000, 32767>}},
    {"TransposedPass",
     {test_transposed<PillowSum, -(1 << 21), 127 << 16>, test_transposed<TorchSum, -9000, 32767>}},
    {"Horizontal<PairSum>", {test_pairs}},
    {"Horizontal::blend",
     {test_direct<LinearSum, LinearBlend, 2, 1024>, test_direct<LinearSum, WarpBlend, 2, 256>,
      test_direct<NearestSum, NoBlend, 1, 1>, test_direct<Int16Sum, Block, 0, 1>}},
    {"Horizontal<FloatSum>", {test_horizontal<FloatSum, 7, 0, 999>}},
};

int compare(Isa isa, const std::vector<Test>& overloads, int lengths) {
  for (size_t overload = 0; overload < overloads.size(); ++overload) {
    for (int i = 1; i <= lengths; ++i) {
      const int n = i <= kMaxLength ? i : kLongLengths[i - kMaxLength - 1];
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
      // Its groups are of 16 columns on every instruction set, and each call takes 16 rows.
      const bool is_band = std::string(arguments[2]) == "TransposedPass";
      const int lengths = is_band ? 35 : kMaxLength + int{std::size(kLongLengths)};
      return compare(isa, kTests.at(arguments[2]), lengths);
    }
  }
  return 77;
}
