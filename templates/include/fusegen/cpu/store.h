// Computes a stage into the caller's tensor, through the strides of a view.
#ifndef FUSEGEN_CPU_STORE_H_
#define FUSEGEN_CPU_STORE_H_

#include "../call.h"
#include "instantiate.h"

namespace fusegen {
namespace FUSEGEN_PRIVATE {
namespace cpu {

// A smaller result may still be in the cache when the model reads it.
constexpr size_t kMinStreamedBytes = 24 << 20;

// Empty unless the stage's rows are patches.
template <Color C>
Size patch_of(const Load<C>&) {
  return {};
}

template <class In>
Size patch_of(const Patches<In>& stage) {
  return stage.patch;
}

template <class In, class T>
Size patch_of(const StageBase<In, T>& stage) {
  return patch_of(stage.in);
}

template <class T>
class Store final : public Writer {
 public:
  Store(Rows<T>& rows, Size size, Size patch, const Destination& place, void* tensor,
        const Context& context)
      : Writer(patch.is_empty() ? size.height : size.height / patch.height),
        rows_(planar(rows, context)),
        cell_(patch.is_empty() ? Size{size.width, 1} : patch),
        across_(size.width / cell_.width),
        place_(place),
        tensor_(static_cast<T*>(tensor)),
        isa_(context.isa) {
    const Strides& to = place.strides;
    const bool is_one_run = to.x.fine == cell_.width;
    is_planar_ = is_one_run && to.x.strides[0] == 1;
    is_interleaved_ = is_one_run && rows.channels == 3 && to.x.strides[0] == 3 && to.channel == 1;
    // Rows of bytes overrun their end, so they are copied.
    writes_bands_ = sizeof(T) > 1 && is_planar_ && patch.is_empty() && to.y.fine == size.height &&
                    to.copies == 1;
    const size_t bytes = sizeof(T) * size.width * size.height * rows.channels * to.copies;
    streams_ = is_planar_ && !patch.is_empty() && bytes >= kMinStreamedBytes && can_stream(isa_);
  }

  void write(Span which) const override {
    const Strides& to = place_.strides;
    T* const first = tensor_ + place_.offset;
    if (writes_bands_) {
      const ptrdiff_t pitch = to.y.strides[0];
      return rows_.write_band({which, planes_at(first + pitch * which.begin), pitch});
    }
    for (int strip = which.begin; strip < which.end(); ++strip) {
      T* const left = first + to.y.offset(strip * cell_.height);
      for (int i = 0; i < across_; ++i) {
        T* const corner = left + to.x.offset(i * cell_.width);
        if (streams_) {
          stream_patch(strip * across_ + i, corner);
          continue;
        }
        for (int k = 0; k < to.copies; ++k) write_row(strip * across_ + i, corner + k * to.copy);
      }
    }
    if (streams_) finish_streaming();
  }

 private:
  Row<T> planes_at(T* first) const {
    return planes_from(first, place_.strides.channel, rows_.channels);
  }

  void stream_patch(int n, T* first) const {
    const Row<const T> from = rows_.read(n);
    const Strides& to = place_.strides;
    for (int c = 0; c < rows_.channels; ++c) {
      for (int k = 0; k < to.copies; ++k) {
        stream_copy(first + c * to.channel + k * to.copy, from.plane(c), rows_.width * sizeof(T));
      }
    }
  }

  void write_row(int y, T* first) const {
    const Row<T> to = planes_at(first);
    if (is_planar_ && sizeof(T) > 1) return rows_.write(y, to);
    const Row<const T> from = rows_.read(y);
    const int width = rows_.width;
    if (is_interleaved_) return interleave_row(isa_, from, first, width);
    const Split& columns = place_.strides.x;
    for (int c = 0; c < rows_.channels; ++c) {
      if (is_planar_) {
        std::memcpy(to.plane(c), from.plane(c), width);
        continue;
      }
      // A patch is one run.
      const int run = cell_.height > 1 ? width : columns.fine;
      for (int x = 0; x < width; x += run) {
        T* const values = to.plane(c) + columns.offset(x);
        for (ptrdiff_t i = 0, step = columns.strides[0]; i < run; ++i)
          values[i * step] = from.plane(c)[x + i];
      }
    }
  }

  Rows<T>& rows_;
  const Size cell_;   // what one of those rows covers
  const int across_;  // how many of them a strip has
  const Destination place_;
  T* const tensor_;
  const Isa isa_;
  bool is_planar_, is_interleaved_, writes_bands_, streams_;
};

template <class Work>
Pieces pieces_of(const Work& work) {
  const auto writer_of = [](const void* erased, size_t piece,
                            const Context& context) -> const Writer& {
    const Work& own = *static_cast<const Work*>(erased);
    const size_t frame = piece / own.items;
    const int item = static_cast<int>(piece % own.items);
    const auto stage = own.describe(own.images.first[frame], item);
    auto& rows = instantiate(stage, Span{0, stage.size.width}, context);
    return context.arena.make<Store<typename decltype(stage)::Value>>(
        rows, stage.size, patch_of(stage), own.locate(frame, item, stage.size), own.output,
        context);
  };
  return {work.images.count * work.items, &work, writer_of};
}

// The whole of one stage, on this thread, with scratch from the heap.
template <Layout L, class Stage>
void store(const Stage& stage, typename Stage::Value* tensor) {
  const fusegen_image unused = {};
  const auto work = work_of<L>(unused, stage, tensor);
  Arena arena(nullptr, 0);
  const TableCachePool::Lease lease(plan_of(static_plan()), 0);
  const Writer& writer = pieces_of(work).writer_of(&work, 0, {arena, best_isa(), lease.cache()});
  writer.write({0, writer.strips});
}

}  // namespace cpu
}  // namespace FUSEGEN_PRIVATE
}  // namespace fusegen

#endif
