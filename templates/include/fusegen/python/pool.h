// Device memory for results. Freeing calls nothing of CUDA's, so it never waits, and may happen on
// any thread, and after the stream is gone. A freed block goes to the next result on the same
// stream, whose work comes after all that used the block. CUDA's own pools need the stream at the
// time of freeing, which a DLPack consumer's deleter cannot promise.
#ifndef FUSEGEN_PYTHON_POOL_H_
#define FUSEGEN_PYTHON_POOL_H_

#include <algorithm>
#include <list>
#include <mutex>
#include <unordered_map>

#include "../harness/graph.h"

namespace python {
namespace {

class Pool {
 public:
  // Never destroyed, since a consumer may free its array while the process ends.
  static Pool& instance() {
    static Pool* const pool = new Pool;
    return *pool;
  }

  // On the current device, with one owner. A null stream stands for any.
  void* take(size_t bytes, cudaStream_t stream) {
    Block wanted = {nullptr, rounded(bytes), 0, stream, stream ? Use::kOneStream : Use::kAnyStream,
                    1};
    harness::check(cudaGetDevice(&wanted.device));
    if (void* const memory = reuse(wanted)) return memory;
    if (is_full(wanted.device)) {
      trim(wanted);
      if (void* const memory = reuse(wanted)) return memory;
    }
    if (cudaMalloc(&wanted.memory, wanted.bytes) != cudaSuccess) {
      cudaGetLastError();
      trim(wanted);
      if (void* const memory = reuse(wanted)) return memory;
      harness::check(cudaMalloc(&wanted.memory, wanted.bytes));
    }
    const Lock lock(mutex_);
    known_[wanted.memory] = used_.insert(used_.end(), wanted);
    return wanted.memory;
  }

  void add_owner(void* memory) {
    const Lock lock(mutex_);
    ++known_.at(memory)->owners;
  }

  // Work on other streams may use it, so it serves again only after a wait for the device.
  void share(void* memory) {
    const Lock lock(mutex_);
    known_.at(memory)->use = Use::kAnyStream;
  }

  void release(void* memory) {
    const Lock lock(mutex_);
    const auto block = known_.at(memory);
    if (--block->owners == 0) idle_.splice(idle_.begin(), used_, block);
  }

 private:
  enum class Use { kOneStream, kAnyStream, kFinished };
  struct Block {
    void* memory;
    size_t bytes;
    int device;
    cudaStream_t stream;
    Use use;
    int owners;
  };
  using Lock = std::lock_guard<std::mutex>;
  static constexpr size_t kMaxIdleBlocks = 64, kMaxIdleBytes = size_t{256} << 20;

  // Up by less than an eighth, so that results of similar sizes share blocks.
  static size_t rounded(size_t bytes) {
    size_t step = 512;
    while (step * 16 <= bytes) step *= 2;
    return std::max<size_t>((bytes + step - 1) / step, 1) * step;
  }

  void* reuse(const Block& wanted) {
    const Lock lock(mutex_);
    const auto block = std::find_if(idle_.begin(), idle_.end(), [&](const Block& idle) {
      const bool is_ordered = idle.use == Use::kFinished ||
                              (idle.use == Use::kOneStream && idle.stream == wanted.stream);
      return is_ordered && idle.device == wanted.device && idle.bytes == wanted.bytes;
    });
    if (block == idle_.end()) return nullptr;
    *block = {block->memory, wanted.bytes, wanted.device, wanted.stream, wanted.use, 1};
    used_.splice(used_.end(), idle_, block);
    return block->memory;
  }

  bool is_full(int device) {
    const Lock lock(mutex_);
    size_t blocks = 0, bytes = 0;
    for (const Block& block : idle_) {
      if (block.device == device) ++blocks, bytes += block.bytes;
    }
    return blocks >= kMaxIdleBlocks || bytes >= kMaxIdleBytes;
  }

  // Waits for the device, and frees its idle blocks but those of the wanted size.
  void trim(const Block& wanted) {
    std::list<Block> blocks;
    {
      const Lock lock(mutex_);
      for (auto next = idle_.begin(); next != idle_.end();) {
        const auto block = next++;
        if (block->device == wanted.device) blocks.splice(blocks.end(), idle_, block);
      }
    }
    const cudaError_t error = cudaDeviceSynchronize();
    for (auto block = blocks.begin(); error == cudaSuccess && block != blocks.end();) {
      block->use = Use::kFinished;
      if (block->bytes == wanted.bytes) {
        ++block;
        continue;
      }
      forget(block->memory);
      cudaFree(block->memory);
      block = blocks.erase(block);
    }
    const Lock lock(mutex_);
    idle_.splice(idle_.end(), blocks);
    harness::check(error);
  }

  void forget(void* memory) {
    const Lock lock(mutex_);
    known_.erase(memory);
  }

  std::mutex mutex_;
  std::list<Block> used_, idle_;  // Splicing allocates nothing, and keeps iterators valid.
  std::unordered_map<void*, std::list<Block>::iterator> known_;
};

}  // namespace
}  // namespace python

#endif
