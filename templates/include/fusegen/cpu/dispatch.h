// Chooses between a row function's SIMD version and its portable twin, at run time.
#ifndef FUSEGEN_CPU_DISPATCH_H_
#define FUSEGEN_CPU_DISPATCH_H_

#include <optional>

#include "portable.h"
#include "simd/vectors.h"

#if FUSEGEN_SIMD
#include "simd/down.h"
#include "simd/read.h"
#include "simd/write.h"
#define FUSEGEN_CALL(use_simd, ...) ((use_simd) ? simd::__VA_ARGS__ : portable::__VA_ARGS__)
#else
#define FUSEGEN_CALL(use_simd, ...) (static_cast<void>(use_simd), portable::__VA_ARGS__)
#endif

namespace fusegen {
namespace {
namespace cpu {

// The name of the instruction set that this processor will use, or null for portable C++.
inline const char* simd_name() {
#if FUSEGEN_SIMD
  if (simd::is_available()) return simd::kName;
#endif
  return nullptr;
}

// A horizontal pass over rows of T. Only 8-bit rows have a SIMD version.
template <class Sum, class T = uint8_t>
class Across {
 public:
  Across(Rows<T>& source, int width, int tap_limit, const Context& context)
      : source_(source), table_(width, tap_limit, context.arena) {
#if FUSEGEN_SIMD
    if constexpr (kIsBytes) {
      if (context.simd) simd_.emplace(table_, source.step, context.arena);
    }
#endif
  }

  // See TapTable::fill.
  template <class TapsOf>
  void aim(Span source, TapsOf&& taps_of) {
    table_.fill(source, taps_of);
#if FUSEGEN_SIMD
    if constexpr (kIsBytes) {
      if (simd_) simd_->aim(table_);
    }
#endif
  }

  void operator()(int y, Row<typename Sum::Result> to) const {
    const Row<const T> from = source_.read(y);
#if FUSEGEN_SIMD
    if constexpr (kIsBytes) {
      if (simd_) return (*simd_)(from, source_.channels, to);
    }
#endif
    portable::across<Sum>(table_, from, source_.channels, source_.step, to);
  }

 private:
  Rows<T>& source_;
  TapTable<typename Sum::Weight> table_;
#if FUSEGEN_SIMD
  static constexpr bool kIsBytes = std::is_same_v<T, uint8_t>;
  std::optional<simd::Across<Sum>> simd_;
#endif
};

// Normalises one channel of rows of T.
template <Scaling S, class T>
class Normalizer {
 public:
  Normalizer(Norm norm, bool use_simd) : norm_(norm), simd_(use_simd) {
#if FUSEGEN_SIMD
    if constexpr (kDividesBytes) {
      if (simd_) divider_ = simd::ByteDivider(norm);
    }
#endif
  }

  void operator()(const T* from, float* to, int n) const {
#if FUSEGEN_SIMD
    if constexpr (kDividesBytes) {
      if (simd_) return divider_(from, to, n);
    }
#endif
    FUSEGEN_CALL(simd_, normalize_row<S>(from, norm_, to, n));
  }

 private:
  Norm norm_;
  bool simd_;
#if FUSEGEN_SIMD
  static constexpr bool kDividesBytes = S == Scaling::kDivide && std::is_same_v<T, uint8_t>;
  simd::ByteDivider divider_;
#endif
};

}  // namespace cpu
}  // namespace
}  // namespace fusegen

#endif
