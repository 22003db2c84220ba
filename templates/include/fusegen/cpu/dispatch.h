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
namespace FUSEGEN_PRIVATE {
namespace cpu {

// An instruction set that is not compiled is never chosen, but FUSEGEN_CALL still names it.
#if !FUSEGEN_SIMD
namespace simd = portable;
#endif
#if !FUSEGEN_AVX512
namespace avx512 = simd;
#endif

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

}  // namespace cpu
}  // namespace FUSEGEN_PRIVATE
}  // namespace fusegen

#endif
