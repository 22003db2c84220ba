// Computes a stage into the caller's tensor.
#ifndef FUSEGEN_CPU_STORE_H_
#define FUSEGEN_CPU_STORE_H_

#include "instantiate.h"

namespace fusegen {
namespace {
namespace cpu {

// Making a Store takes all the scratch memory; running it takes none.
template <Layout L, class T>
class Store {
 public:
  template <class Stage>
  Store(const Stage& stage, const Context& context)
      : rows_(planar(instantiate(stage, Span{0, stage.size.width}, context), context)),
        size_(stage.size),
        isa_(context.isa) {}

  void operator()(T* tensor, Span rows) const {
    const ptrdiff_t width = size_.width, plane = width * size_.height;
    const Band<T> planes = {rows, planes_from(tensor + width * rows.begin, plane, rows_.channels),
                            width};
    if (sizeof(T) > 1 && (L == Layout::kChw || rows_.channels == 1))
      return rows_.write_band(planes);
    for (int y = rows.begin; y < rows.end(); ++y) {
      if (L == Layout::kHwc && rows_.channels == 3) {
        FUSEGEN_CALL(isa_, interleave(rows_.read(y), tensor + 3 * width * y, size_.width));
        continue;
      }
      if (L == Layout::kHwc && rows_.channels == 4) {
        const Row<const T> from = rows_.read(y);
        T* const pixels = tensor + 4 * width * y;
        for (ptrdiff_t i = 0; i < 4 * width; ++i) pixels[i] = from.plane(i & 3)[i >> 2];
        continue;
      }
      const Row<const T> from = rows_.read(y);
      for (int c = 0; c < rows_.channels; ++c)
        std::memcpy(planes.row(y).plane(c), from.plane(c), width);
    }
  }

 private:
  Rows<T>& rows_;
  const Size size_;
  const Isa isa_;
};

// The whole of one stage, on this thread, with scratch from the heap.
template <Layout L, class Stage>
void store(const Stage& stage, typename Stage::Value* tensor) {
  Arena arena(nullptr, 0);
  const Plan::Lease lease(plan_of(static_plan()), 0);
  const Store<L, typename Stage::Value> store_rows(stage, {arena, best_isa(), lease.cache()});
  store_rows(tensor, {0, stage.size.height});
}

}  // namespace cpu
}  // namespace
}  // namespace fusegen

#endif
