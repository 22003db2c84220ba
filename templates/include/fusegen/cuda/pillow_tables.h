// Pillow's weights take double arithmetic for every tap. So a small kernel first writes them to the
// workspace, and the kernel that computes the pixels reads them there.
#ifndef FUSEGEN_CUDA_PILLOW_TABLES_H_
#define FUSEGEN_CUDA_PILLOW_TABLES_H_

#include "../torch_taps.h"
#include "samplers.h"

namespace fusegen {
namespace {
namespace cuda {

template <Filter F>
FUSEGEN_DEVICE TapRange write_taps(const Axis& axis, int i, int bits, int32_t* words) {
  if (!is_torch_float(F)) return PillowTaps<F>(axis, i, bits).next(words, nullptr);
  return torch_float_taps<F>(
      axis, i, [&](int k, float weight) { memcpy(words + k, &weight, sizeof weight); });
}

// For each output position: its first tap, how many it has, two unused words, and the weights, with
// zeros up to a multiple of four. Each entry is aligned for Four.
struct PillowTable {
  enum : int { kHeaderWords = 4 };
  struct alignas(16) Four {
    int32_t weight[4];
  };
  struct Entry {
    int first, count;
    const int32_t* weights;

    FUSEGEN_DEVICE int32_t weight(int k) const { return weights[k]; }
    FUSEGEN_DEVICE Four four_from(int k) const {
      const int4 four = __ldg(reinterpret_cast<const int4*>(weights + k));
      return {{four.x, four.y, four.z, four.w}};
    }
  };
  int32_t* words;
  size_t pitch;

  size_t padded_taps() const { return pitch - kHeaderWords; }

  FUSEGEN_DEVICE Entry at(int i) const {
    const int32_t* entry = words + i * pitch;
    return {__ldg(entry), __ldg(entry + 1), entry + kHeaderWords};
  }

  template <Filter F>
  FUSEGEN_DEVICE void fill(const Axis& axis, int bits, int thread, int threads) const {
    for (int i = thread; i < axis.to; i += threads) {
      int32_t* entry = words + i * pitch;
      const TapRange range = write_taps<F>(axis, i, bits, entry + kHeaderWords);
      entry[0] = range.first;
      entry[1] = range.count;
      for (int k = range.count; k % 4 != 0; ++k) entry[kHeaderWords + k] = 0;
    }
  }
};

struct PillowTables {
  PillowTable columns, rows;
};

template <Filter F>
FUSEGEN_SHARED size_t table_pitch(const Axis& axis) {
  return PillowTable::kHeaderWords +
         static_cast<size_t>(divide_up(pillow_tap_limit<F>(axis), 4)) * 4;
}

template <class Stage>
struct HasTables : HasTables<decltype(Stage::in)> {};

template <Color C>
struct HasTables<Load<C>> : std::false_type {};

template <Color C>
struct HasTables<DeepLoad<C>> : std::false_type {};

template <Filter F, class In>
struct HasTables<Resize<F, In>>
    : std::integral_constant<bool, has_tables(F) || HasTables<In>::value> {};

// How many 32-bit words of tables a stage and those before it need.
template <Color C>
FUSEGEN_SHARED size_t table_words(const Load<C>&) {
  return 0;
}

template <class In, class T>
FUSEGEN_SHARED size_t table_words(const StageBase<In, T>& stage);

template <Filter F, class In>
FUSEGEN_SHARED size_t table_words(const Resize<F, In>& stage) {
  const Resampling& r = stage.resampling;
  if (!has_tables(F) || r.method == Method::kCopy) return table_words(stage.in);
  return table_words(stage.in) + table_pitch<F>(r.x) * r.x.to + table_pitch<F>(r.y) * r.y.to;
}

template <class In, class T>
FUSEGEN_SHARED size_t table_words(const StageBase<In, T>& stage) {
  return table_words(stage.in);
}

template <Filter F, class In>
FUSEGEN_SHARED PillowTables tables_of(const Resize<F, In>& stage, int32_t* words) {
  const Resampling& r = stage.resampling;
  const PillowTable columns = {words + table_words(stage.in), table_pitch<F>(r.x)};
  return {columns, {columns.words + columns.pitch * r.x.to, table_pitch<F>(r.y)}};
}

struct TableFiller {
  int32_t* words;
  int thread, threads;

  template <Color C>
  FUSEGEN_DEVICE void operator()(const Load<C>&) const {}

  template <class In, class T>
  FUSEGEN_DEVICE void operator()(const StageBase<In, T>& stage) const {
    (*this)(stage.in);
  }

  template <Filter F, class In>
  FUSEGEN_DEVICE void operator()(const Resize<F, In>& stage) const {
    (*this)(stage.in);
    if (!has_tables(F) || stage.resampling.method == Method::kCopy) return;
    const PillowTables tables = tables_of(stage, words);
    tables.columns.fill<F>(stage.resampling.x, stage.resampling.x_bits, thread, threads);
    // From the other end, so that few threads have both a column and a row.
    tables.rows.fill<F>(stage.resampling.y, stage.resampling.y_bits, threads - 1 - thread, threads);
  }
};

}  // namespace cuda
}  // namespace
}  // namespace fusegen

#endif
