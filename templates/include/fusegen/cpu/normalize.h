// The row sources that normalise.
#ifndef FUSEGEN_CPU_NORMALIZE_H_
#define FUSEGEN_CPU_NORMALIZE_H_

#include <cmath>
#include <cstring>

#include "convert.h"
#include "dispatch.h"

namespace fusegen {
namespace FUSEGEN_PRIVATE {
namespace cpu {

// A LevelScale nearly always rounds as the normalisation does. With only 256 levels, check them
// all.
template <Scaling S>
struct LevelTable {
  float values[3][256];
  LevelScale scales[3];
  bool scales_are_exact;

  // Plain C++ may have no fused multiply-add but a slow one.
  LevelTable(const Norm (&norms)[3], Isa isa) : scales_are_exact(isa != Isa::kPortable) {
    uint8_t levels[256 + kSlack] = {};
    for (int i = 0; i < 256; ++i) levels[i] = static_cast<uint8_t>(i);
    for (int c = 0; c < 3; ++c) {
      FUSEGEN_CALL(isa, normalize_row<S>(levels, norms[c], values[c], 256));
      const double factor = S == Scaling::kDivide ? 1 / double{norms[c].factor} : norms[c].factor;
      const float coarse = opaque(static_cast<float>(factor));
      scales[c] = {norms[c].mean, coarse, static_cast<float>(factor - coarse)};
      // The same arithmetic in units of kLevelUnit must neither overflow nor underflow.
      const float mean = std::fabs(norms[c].mean);
      scales_are_exact &= (mean == 0 || mean > 1e-20f) && std::fabs(coarse) < 1e20f;
    }
    if (!scales_are_exact) return;
    float scaled[3][256];
    const Row<float> row = {scaled[0], 256};
    FUSEGEN_CALL(isa, scale_levels({levels, 0}, {row, scales}, 3, 256));
    scales_are_exact = std::memcmp(values, scaled, sizeof values) == 0;
  }
};

FUSEGEN_NOINLINE void look_up(const float* values, const uint8_t* from, float* __restrict to,
                              int n) {
  for (int x = 0; x < n; ++x) to[x] = values[from[x]];
}

class ScaledRows final : public ComputedRows<float> {
 public:
  ScaledRows(Rows<uint8_t>& source, const LevelScale* scales, const Context& context)
      : ComputedRows(source.width, source.channels, context),
        source_(planar(source, context)),
        scales_(scales) {}

  void write(int y, Row<float> to) override { write_band({{y, 1}, to, 0}); }

  void write_band(const Band<float>& to) override {
    for (int top = to.rows.begin; top < to.rows.end(); top += kBandRows) {
      const Band<float> band = to.within(top, top + kBandRows);
      if (source_.write_scaled(band, scales_)) continue;
      for (int y = top; y < band.rows.end(); ++y) {
        FUSEGEN_CALL(isa_, scale_levels(source_.read(y), {band.row(y), scales_}, channels, width));
      }
    }
  }

 private:
  Rows<uint8_t>& source_;
  const LevelScale* const scales_;
};

// `norm` has an entry for each channel. Rows of bytes have one channel or three.
template <Scaling S, class T>
Rows<float>& normalized_as(Rows<T>& source, const Norm* norm, const Context& context) {
  const auto of = [&](int c) { return norm[minimum(c, source.channels - 1)]; };
  if constexpr (std::is_same_v<T, uint8_t>) {
    const Norm norms[3] = {of(0), of(1), of(2)};
    const auto& table = context.table(TableKey<>().with(norms), [&](const Context& kept) -> auto& {
      return kept.arena.make<LevelTable<S>>(norms, kept.isa);
    });
    if (table.scales_are_exact)
      return context.arena.make<ScaledRows>(source, table.scales, context);
    if (S == Scaling::kDivide) {
      return converted<float>(source, context, [&table](int c, const T* from, float* to, int n) {
        look_up(table.values[c], from, to, n);
      });
    }
  }
  const Norm each[4] = {of(0), of(1), of(2), of(3)};
  return converted<float>(source, context,
                          [each, isa = context.isa](int c, const T* from, float* to, int n) {
                            FUSEGEN_CALL(isa, normalize_row<S>(from, each[c], to, n));
                          });
}

}  // namespace cpu
}  // namespace FUSEGEN_PRIVATE
}  // namespace fusegen

#endif
