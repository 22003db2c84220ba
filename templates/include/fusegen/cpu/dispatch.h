// Run-time dispatch of row functions to an instruction set.
#ifndef FUSEGEN_CPU_DISPATCH_H_
#define FUSEGEN_CPU_DISPATCH_H_

#include "portable.h"
#include "simd/vectors.h"

#if FUSEGEN_SIMD
#include "simd/rows.h"
#endif

// Evaluates the expression in the namespace of an instruction set.
#define FUSEGEN_CALL(isa, ...)                 \
  ((isa) == Isa::kAvx512 ? avx512::__VA_ARGS__ \
   : (isa) == Isa::kSimd ? simd::__VA_ARGS__   \
                         : portable::__VA_ARGS__)

namespace fusegen {
namespace {
namespace cpu {

// An instruction set that is not compiled is never chosen, but FUSEGEN_CALL still names it.
#if !FUSEGEN_SIMD
namespace simd = portable;
#endif
#if !FUSEGEN_AVX512
namespace avx512 = simd;
#endif

inline Isa best_isa() {
  if (FUSEGEN_AVX512 && avx512::is_available()) return Isa::kAvx512;
  return FUSEGEN_SIMD && simd::is_available() ? Isa::kSimd : Isa::kPortable;
}

inline const char* name_of(Isa isa) { return FUSEGEN_CALL(isa, kName); }

// One instruction set's version of an object, in the arena.
template <class Portable, class Simd, class Avx512>
class IsaVariant {
 public:
  template <class... Arguments>
  IsaVariant(const Context& context, Arguments&&... arguments) : isa_(context.isa) {
    Arena& arena = context.arena;
    if (isa_ == Isa::kAvx512) {
      object_ = &arena.make<Avx512>(arguments...);
    } else if (isa_ == Isa::kSimd) {
      object_ = &arena.make<Simd>(arguments...);
    } else {
      object_ = &arena.make<Portable>(arguments...);
    }
  }

  template <class Use>
  void visit(Use&& use) const {
    if (isa_ == Isa::kAvx512) return use(*static_cast<Avx512*>(object_));
    if (isa_ == Isa::kSimd) return use(*static_cast<Simd*>(object_));
    use(*static_cast<Portable*>(object_));
  }

 private:
  Isa isa_;
  void* object_;
};

// A horizontal pass over rows of bytes. resize_float.h has the one for floats.
template <class Sum, class T = uint8_t>
class HorizontalPass {
 public:
  HorizontalPass(Rows<T>& source, int width, int tap_limit, const Context& context)
      : is_reversed_(source.reversed && std::is_integral_v<typename Sum::Weight>),
        source_(is_reversed_ ? *source.reversed : source),
        table_(width, tap_limit, context.arena),
        pass_(context, table_, source_.step, context.arena) {}
  HorizontalPass(const HorizontalPass&) = delete;  // the pass refers to the table

  // See TapTable::fill.
  template <class TapsOf>
  void prepare(Span source, TapsOf&& taps_of) {
    table_.fill(source, [&](int x, typename Sum::Weight* weights) {
      TapRange range = taps_of(x, weights);
      if (!is_reversed_) return range;
      for (int i = 0, j = range.count - 1; i < j; ++i, --j) std::swap(weights[i], weights[j]);
      return TapRange{source.begin + source.end() - range.first - range.count, range.count};
    });
    pass_.visit([&](auto& pass) { pass.prepare(table_); });
  }

  // Filters source row y, and prefetches row y + `lookahead`.
  void operator()(int y, int lookahead, Row<typename Sum::Result> to) const {
    Row<const T> from = source_.read(y);
    // The passes expect interleaved channels in memory order.
    if (from.distance < 0) from = from.swapped(), to = to.swapped();
    pass_.visit([&](auto& pass) { pass(from, source_.channels, lookahead * source_.stride, to); });
  }

 private:
  // A sum of integers is the same in any order, so a mirror can go into the taps.
  const bool is_reversed_;
  Rows<T>& source_;
  TapTable<typename Sum::Weight> table_;
  IsaVariant<portable::Horizontal<Sum>, simd::Horizontal<Sum>, avx512::Horizontal<Sum>> pass_;
};

using ByteDivider = IsaVariant<portable::ByteDivider, simd::ByteDivider, avx512::ByteDivider>;

}  // namespace cpu
}  // namespace
}  // namespace fusegen

#endif
