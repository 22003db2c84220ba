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
        isa_(options_.portable ? Isa::kPortable : best_isa()) {}

  size_t workspace_bytes() const {
    size_t largest = 0;
    for (const fusegen_image& image : images_) {
      Arena arena(nullptr, 0);
      instantiate_item(image, {arena, isa_});
      largest = maximum(largest, arena.needed());
    }
    return largest * threads_;
  }

  fusegen_status run(void* output) {
    output_ = static_cast<Value*>(output);
    // Several bands for each thread, since rows of padding cost less than others.
    const size_t bands = threads_ == 1 ? 1 : divide_up<size_t>(4 * threads_, images_.count);
    bands_ = minimum<size_t>(bands, canvas_.height);
    for (int i = 0; i < threads_; ++i) taken_[i].store(0, std::memory_order_relaxed);
    const Task task = [](void* call, int32_t thread) { static_cast<Call*>(call)->work(thread); };
    if (threads_ == 1) {
      work(0);
    } else {
      (options_.parallel_for ? options_.parallel_for : builtin_parallel_for)(options_.pool,
                                                                             threads_, task, this);
    }
    return status_.load();
  }

 private:
  const ItemStore& instantiate_item(const fusegen_image& image, const Context& context) const {
    return context.arena.make<ItemStore>(output_stage(pipeline_, image, canvas_), context);
  }

  size_t total_bands() const { return images_.count * bands_; }

  // Bands are assigned round-robin, so from call to call each stays in the cache of one core. A
  // thread that has finished its own steals from the others, since cores differ in speed.
  size_t next_band(int thread) {
    for (int i = 0; i < threads_; ++i) {
      const int owner = (thread + i) % threads_;
      const size_t band = taken_[owner].fetch_add(1, std::memory_order_relaxed) * threads_ + owner;
      if (band < total_bands()) return band;
    }
    return total_bands();
  }

  void work(int thread) {
    for (size_t band = next_band(thread); band < total_bands();) {
      const fusegen_status status = compute_item(band, thread);
      if (status != FUSEGEN_OK) return status_.store(status);
    }
  }

  // Computes bands for as long as they belong to one item, which saves building its tables again.
  fusegen_status compute_item(size_t& band, int thread) {
    const size_t item = band / bands_;
    const size_t share = options_.workspace ? options_.workspace_bytes / threads_ : 0;
    Arena arena(static_cast<char*>(options_.workspace) + share * thread, share);
    const Plan::Lease lease(plan_of(options_.plan), thread);
    const Context context = {arena, isa_, lease.cache()};
    const ItemStore* store_rows = nullptr;
    if (!try_catch([&] { store_rows = &instantiate_item(images_.first[item], context); })) {
      return FUSEGEN_NO_MEMORY;
    }
    if (options_.workspace && arena.needed() > share) return FUSEGEN_SMALL_WORKSPACE;
    const auto top_of = [&](size_t index) {
      return static_cast<int>(index * canvas_.height / bands_);
    };
    for (; band / bands_ == item; band = next_band(thread)) {
      const int top = top_of(band % bands_), bottom = top_of(band % bands_ + 1);
      (*store_rows)(output_ + item * values_in<Pipeline>(canvas_), {top, bottom - top});
    }
    return FUSEGEN_OK;
  }

  const Pipeline& pipeline_;
  const Images images_;
  const Size canvas_;
  const fusegen_options options_;
  const int threads_;
  const Isa isa_;
  Value* output_ = nullptr;
  size_t bands_ = 1;
  std::atomic<size_t> taken_[kMaxThreads];  // of each thread's bands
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
  return try_catch([&] { *bytes = call.workspace_bytes(); }) ? FUSEGEN_OK : FUSEGEN_NO_MEMORY;
}

template <class Pipeline>
fusegen_status run(const Pipeline& pipeline, Images images, const fusegen_tensor* tensor,
                   const fusegen_options* options) {
  Size canvas = {};
  if (const fusegen_status status = check_call(pipeline, images, tensor, &canvas)) return status;
  if (images.count == 0) return FUSEGEN_OK;
  fusegen_status status = FUSEGEN_NO_MEMORY;
  try_catch([&] { status = Call<Pipeline>(pipeline, images, canvas, options).run(tensor->data); });
  return status;
}

}  // namespace cpu
}  // namespace
}  // namespace fusegen

#endif
