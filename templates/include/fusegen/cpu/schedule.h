// Shares the pieces of some work among threads, and gives each its part of the workspace.
#ifndef FUSEGEN_CPU_SCHEDULE_H_
#define FUSEGEN_CPU_SCHEDULE_H_

#include "factories.h"
#include "threads.h"

namespace fusegen {
namespace FUSEGEN_PRIVATE {
namespace cpu {

constexpr int kMaxThreads = 256;

class Schedule {
 public:
  Schedule(const Pieces& pieces, const fusegen_options& options)
      : pieces_(pieces),
        options_(options),
        threads_(clamped<int>(options.threads, 1, kMaxThreads)),
        isa_(options.portable ? Isa::kPortable : best_isa()),
        // Several bands for each thread, since rows of padding cost less than others.
        bands_(threads_ == 1 ? 1 : divide_up<size_t>(4 * threads_, pieces.count)) {}

  size_t scratch_bytes() const {
    size_t largest = 0;
    for (size_t piece = 0; piece < pieces_.count; ++piece) {
      Arena arena(nullptr, 0);
      pieces_.writer_of(pieces_.work, piece, {arena, isa_});
      largest = maximum(largest, arena.needed());
    }
    return largest * threads_;
  }

  fusegen_status run() {
    for (int i = 0; i < threads_; ++i) taken_[i].store(0, std::memory_order_relaxed);
    const Task task = [](void* call, int32_t thread) {
      static_cast<Schedule*>(call)->work(thread);
    };
    if (threads_ == 1) {
      work(0);
    } else {
      (options_.parallel_for ? options_.parallel_for : builtin_parallel_for)(options_.pool,
                                                                             threads_, task, this);
    }
    return status_.load();
  }

 private:
  size_t total_bands() const { return pieces_.count * bands_; }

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
      const fusegen_status status = write_piece(band, thread);
      if (status != FUSEGEN_OK) return status_.store(status);
    }
  }

  // Computes bands for as long as they belong to one piece, which saves building its tables again.
  fusegen_status write_piece(size_t& band, int thread) {
    const size_t piece = band / bands_;
    const size_t share = options_.workspace ? options_.workspace_bytes / threads_ : 0;
    Arena arena(static_cast<char*>(options_.workspace) + share * thread, share);
    const TableCachePool::Lease lease(plan_of(options_.plan), thread);
    const Context context = {arena, isa_, lease.cache()};
    const Writer* writer = nullptr;
    if (!try_catch([&] { writer = &pieces_.writer_of(pieces_.work, piece, context); })) {
      return FUSEGEN_NO_MEMORY;
    }
    if (options_.workspace && arena.needed() > share) return FUSEGEN_SMALL_WORKSPACE;
    const auto top_of = [&](size_t index) {
      return static_cast<int>(index * writer->strips / bands_);
    };
    for (; band / bands_ == piece; band = next_band(thread)) {
      const int top = top_of(band % bands_), bottom = top_of(band % bands_ + 1);
      if (top < bottom) writer->write({top, bottom - top});
    }
    return FUSEGEN_OK;
  }

  const Pieces& pieces_;
  const fusegen_options& options_;
  const int threads_;
  const Isa isa_;
  const size_t bands_;
  std::atomic<size_t> taken_[kMaxThreads];  // of each thread's bands
  std::atomic<fusegen_status> status_{FUSEGEN_OK};
};

}  // namespace cpu
}  // namespace FUSEGEN_PRIVATE
}  // namespace fusegen

#endif
