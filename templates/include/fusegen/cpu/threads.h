// A pool of threads, started when a call first asks for more than one.
#ifndef FUSEGEN_CPU_THREADS_H_
#define FUSEGEN_CPU_THREADS_H_

#include <atomic>
#include <cstdint>

#include "arena.h"

#if defined(__GLIBCXX__) && !defined(_GLIBCXX_HAS_GTHREADS) && !defined(FUSEGEN_NO_THREADS)
#define FUSEGEN_NO_THREADS
#endif

#ifndef FUSEGEN_NO_THREADS
#include <chrono>
#include <condition_variable>
#include <mutex>
#include <thread>
#include <vector>
#ifndef _WIN32
#include <unistd.h>
#endif
#endif

namespace fusegen {
namespace FUSEGEN_PRIVATE {
namespace cpu {

using Task = void (*)(void* argument, int32_t i);

#ifdef FUSEGEN_NO_THREADS

inline void builtin_parallel_for(void*, int32_t count, Task task, void* argument) {
  for (int32_t i = 0; i < count; ++i) task(argument, i);
}

#else

class Pool {
 public:
  // A forked child has its parent's pool in memory, but none of its threads.
  const int64_t process = this_process();

  static int64_t this_process() {
#ifdef _WIN32
    return 0;
#else
    return getpid();
#endif
  }

  // Calls that are running, or that come later, do their own tasks.
  void stop() {
    {
      const std::lock_guard<std::mutex> lock(mutex_);
      stopping_ = true;
    }
    wake_.notify_all();
    for (std::thread& worker : workers_) worker.join();
  }

  // The caller takes tasks too, so a job ends even if every worker is busy or none could start.
  void run(int32_t count, Task task, void* argument) {
    Job job = {task, argument, count, 0, {count}, nullptr};
    std::unique_lock<std::mutex> lock(mutex_);
    try_catch([&] {
      while (!stopping_ && workers_.size() + 1 < static_cast<size_t>(count))
        workers_.emplace_back([this] { work(); });
    });
    job.older = newest_.exchange(&job);
    wake_.notify_all();
    while (job.started < count) run_one(job, lock);
    lock.unlock();
    while (job.unfinished.load(std::memory_order_acquire) > 0) std::this_thread::yield();
  }

 private:
  struct Job {
    Task task;
    void* argument;
    int32_t count, started;
    std::atomic<int32_t> unfinished;
    Job* older;
  };

  void run_one(Job& job, std::unique_lock<std::mutex>& lock) {
    const int32_t i = job.started++;
    if (job.started == job.count) dequeue(job);
    lock.unlock();
    job.task(job.argument, i);
    job.unfinished.fetch_sub(1, std::memory_order_release);
    lock.lock();
  }

  void dequeue(const Job& job) {
    Job* newer = newest_.load();
    if (newer == &job) return newest_.store(job.older);
    while (newer->older != &job) newer = newer->older;
    newer->older = job.older;
  }

  void work() {
    for (;;) {
      // Waking a thread costs as much as a small image, so spin for a while between calls.
      const auto deadline = std::chrono::steady_clock::now() + std::chrono::microseconds(200);
      while (!newest_.load() && std::chrono::steady_clock::now() < deadline) {
        std::this_thread::yield();
      }
      std::unique_lock<std::mutex> lock(mutex_);
      wake_.wait(lock, [this] { return stopping_ || newest_.load(); });
      if (stopping_) return;
      while (Job* job = newest_.load()) run_one(*job, lock);
    }
  }

  std::mutex mutex_;
  std::condition_variable wake_;
  std::vector<std::thread> workers_;
  std::atomic<Job*> newest_{nullptr};  // of the jobs with tasks left to start
  bool stopping_ = false;
};

// Joins the threads before their code is unloaded. The pool is never freed, since at exit another
// thread may still be in a call. A parent's pool is left alone in a child.
inline Pool& current_pool() {
  static std::atomic<Pool*> pool{nullptr};
  static const struct Stopper {
    ~Stopper() {
      Pool* const last = pool.load();
      if (last && last->process == Pool::this_process()) last->stop();
    }
  } stopper;
  Pool* current = pool.load();
  while (!current || current->process != Pool::this_process()) {
    Pool* const fresh = new Pool;
    if (pool.compare_exchange_strong(current, fresh)) return *fresh;
    delete fresh;
  }
  return *current;
}

inline void builtin_parallel_for(void*, int32_t count, Task task, void* argument) {
  current_pool().run(count, task, argument);
}

#endif

}  // namespace cpu
}  // namespace FUSEGEN_PRIVATE
}  // namespace fusegen

#endif
