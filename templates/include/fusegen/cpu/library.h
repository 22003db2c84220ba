// The C interface on the CPU: shares a batch among threads and gives each its part of the
// workspace.
#ifndef FUSEGEN_CPU_LIBRARY_H_
#define FUSEGEN_CPU_LIBRARY_H_

#include "../library.h"
#include "store.h"
#include "threads.h"

namespace fusegen {
namespace {
namespace cpu {

constexpr int kMaxThreads = 256;

template <class Pipeline>
class Call {
  using Value = typename StageOf<Pipeline>::Value;
  using ItemStore = Store<Pipeline::kLayout, Value>;

 public:
  Call(const Pipeline& pipeline, Images images, Size canvas, const fusegen_options* options)
      : pipeline_(pipeline),
        images_(images),
        canvas_(canvas),
        options_(options ? *options : fusegen_options{}),
        threads_(clamped<int>(options_.threads, 1, kMaxThreads)),
        simd_(!options_.portable && simd_name()) {}

  size_t workspace_bytes() const {
    size_t most = 0;
    for (const fusegen_image& image : images_) {
      Arena arena(nullptr, 0);
      open_item(image, arena);
      most = maximum(most, arena.needed());
    }
    return most * threads_;
  }

  fusegen_status run(void* output) {
    output_ = static_cast<Value*>(output);
    // Each band builds its own tap tables, so whole items are shared out where they go round.
    const bool by_items = images_.count % threads_ == 0 || images_.count >= 4u * threads_;
    bands_ = by_items ? 1 : minimum(threads_, canvas_.height);
    const Task task = [](void* call, int32_t thread) { static_cast<Call*>(call)->work(thread); };
    if (threads_ == 1) {
      work(0);
    } else {
      (options_.parallel_for ? options_.parallel_for : own_parallel_for)(options_.pool, threads_,
                                                                         task, this);
    }
    return status_.load();
  }

 private:
  ItemStore open_item(const fusegen_image& image, Arena& arena) const {
    return ItemStore(finished(pipeline_, image, canvas_), {arena, simd_});
  }

  void work(int thread) {
    for (size_t part; (part = next_part_.fetch_add(1)) < images_.count * bands_;) {
      if (!succeeds([&] { compute(part / bands_, part % bands_, thread); })) {
        status_ = FUSEGEN_NO_MEMORY;
      }
    }
  }

  void compute(size_t item, int64_t band, int thread) {
    const size_t share = options_.workspace ? options_.workspace_bytes / threads_ : 0;
    Arena arena(static_cast<char*>(options_.workspace) + share * thread, share);
    const ItemStore store_rows = open_item(images_.first[item], arena);
    if (options_.workspace && arena.needed() > share) {
      status_ = FUSEGEN_SMALL_WORKSPACE;
      return;
    }
    const int top = static_cast<int>(band * canvas_.height / bands_);
    const int bottom = static_cast<int>((band + 1) * canvas_.height / bands_);
    store_rows(output_ + item * values_in<Pipeline>(canvas_), {top, bottom - top});
  }

  const Pipeline& pipeline_;
  const Images images_;
  const Size canvas_;
  const fusegen_options options_;
  const int threads_;
  const bool simd_;
  Value* output_ = nullptr;
  int bands_ = 1;
  std::atomic<size_t> next_part_{0};
  std::atomic<fusegen_status> status_{FUSEGEN_OK};
};

template <class Pipeline>
fusegen_status query_workspace(const Pipeline& pipeline, Images images,
                               const fusegen_tensor* tensor, const fusegen_options* options,
                               size_t* bytes) {
  Size canvas = {};
  if (!bytes) return FUSEGEN_BAD_ARGUMENT;
  if (const fusegen_status status = canvas_for(pipeline, images, tensor, &canvas)) return status;
  const Call<Pipeline> call(pipeline, images, canvas, options);
  return succeeds([&] { *bytes = call.workspace_bytes(); }) ? FUSEGEN_OK : FUSEGEN_NO_MEMORY;
}

template <class Pipeline>
fusegen_status run(const Pipeline& pipeline, Images images, const fusegen_tensor* tensor,
                   const fusegen_options* options) {
  Size canvas = {};
  if (const fusegen_status status = check_call(pipeline, images, tensor, &canvas)) return status;
  fusegen_status status = FUSEGEN_NO_MEMORY;
  succeeds([&] { status = Call<Pipeline>(pipeline, images, canvas, options).run(tensor->data); });
  return status;
}

}  // namespace cpu
}  // namespace
}  // namespace fusegen

#endif
