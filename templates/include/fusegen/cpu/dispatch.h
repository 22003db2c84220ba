// Chooses among the versions of a row function, at run time.
#ifndef FUSEGEN_CPU_DISPATCH_H_
#define FUSEGEN_CPU_DISPATCH_H_

#include "portable.h"
#include "simd/vectors.h"

#if FUSEGEN_SIMD
#include "simd/rows.h"
#endif

// The expression, from the namespace of an instruction set.
#define FUSEGEN_CALL(isa, ...)               \
  ((isa) == Isa::kWide   ? wide::__VA_ARGS__ \
   : (isa) == Isa::kSimd ? simd::__VA_ARGS__ \
                         : portable::__VA_ARGS__)

namespace fusegen {
namespace {
namespace cpu {

// A set that is left out is never chosen, but its name must stand for something.
#if !FUSEGEN_SIMD
namespace simd = portable;
#endif
#if !FUSEGEN_AVX512
namespace wide = simd;
#endif

inline Isa best_isa() {
  if (FUSEGEN_AVX512 && wide::is_available()) return Isa::kWide;
  return FUSEGEN_SIMD && simd::is_available() ? Isa::kSimd : Isa::kPortable;
}

inline const char* name_of(Isa isa) { return FUSEGEN_CALL(isa, kName); }

// One instruction set's version of an object, in the arena.
template <class Portable, class Simd, class Wide>
class OneOf {
 public:
  template <class... Arguments>
  OneOf(const Context& context, Arguments&&... arguments) : isa_(context.isa) {
    Arena& arena = context.arena;
    if (isa_ == Isa::kWide) {
      object_ = &arena.make<Wide>(arguments...);
    } else if (isa_ == Isa::kSimd) {
      object_ = &arena.make<Simd>(arguments...);
    } else {
      object_ = &arena.make<Portable>(arguments...);
    }
  }

  template <class Use>
  void visit(Use&& use) const {
    if (isa_ == Isa::kWide) return use(*static_cast<Wide*>(object_));
    if (isa_ == Isa::kSimd) return use(*static_cast<Simd*>(object_));
    use(*static_cast<Portable*>(object_));
  }

 private:
  Isa isa_;
  void* object_;
};

// A horizontal pass over rows of T. Only 8-bit rows have SIMD versions.
template <class Sum, class T = uint8_t>
class Across {
  using Plain = portable::Across<Sum>;

 public:
  Across(Rows<T>& source, int width, int tap_limit, const Context& context)
      : source_(source),
        table_(width, tap_limit, context.arena),
        pass_(context, table_, source.step, context.arena) {}
  Across(const Across&) = delete;  // the pass refers to the table

  // See TapTable::fill.
  template <class TapsOf>
  void aim(Span source, TapsOf&& taps_of) {
    table_.fill(source, taps_of);
    pass_.visit([&](auto& pass) { pass.aim(table_); });
  }

  // Row y + `ahead` is fetched into the cache meanwhile.
  void operator()(int y, int ahead, Row<typename Sum::Result> to) const {
    Row<const T> from = source_.read(y);
    // Every pass takes interleaved planes in the order of their bytes.
    if (from.distance < 0) from = from.swapped(), to = to.swapped();
    pass_.visit([&](auto& pass) { pass(from, source_.channels, ahead * source_.stride, to); });
  }

 private:
  Rows<T>& source_;
  TapTable<typename Sum::Weight> table_;
  std::conditional_t<std::is_same_v<T, uint8_t>, OneOf<Plain, simd::Across<Sum>, wide::Across<Sum>>,
                     OneOf<Plain, Plain, Plain>>
      pass_;
};

using ByteDivider = OneOf<portable::ByteDivider, simd::ByteDivider, wide::ByteDivider>;

}  // namespace cpu
}  // namespace
}  // namespace fusegen

#endif
