// One call of a row function: random inputs, and buffers of exactly the size that it may touch.
#ifndef TESTS_ROW_TRIAL_H_
#define TESTS_ROW_TRIAL_H_

#include <memory>
#include <random>
#include <vector>

#include "fusegen/cpu/dispatch.h"

namespace fusegen {
namespace {
namespace cpu {

class Trial {
 public:
  const Isa isa;
  const int n;        // values in the row
  const int variant;  // picks the misalignment, the gap between planes, and other parameters

  Trial(Isa trial_isa, int length, int trial_variant)
      : isa(trial_isa), n(length), variant(trial_variant), random_(length * 100 + variant) {}

  int between(int low, int high) { return low + static_cast<int>(random_() % (high - low + 1)); }

  // Planes of `count` values, with both ends of the range among them. The gaps and the slack differ
  // between instruction sets, so a result that depends on them shows.
  template <class T>
  Row<const T> input(int count, int low, int high, int planes = 1) {
    const Row<T> row = allocate<T>(count, planes, kSlack, isa == Isa::kPortable ? 1 : 2);
    const int beyond = (high - low) / 8;
    for (int c = 0; c < planes; ++c) {
      for (int x = 0; x < count; ++x) {
        const int value = clamped(between(low - beyond, high + beyond), low, high);
        // Floats get eighths, and so ties.
        row.plane(c)[x] = static_cast<T>(std::is_same_v<T, float> ? value / 8. : value);
      }
    }
    return row.readable();
  }

  const uint8_t* bytes(int count) { return input<uint8_t>(count, 0, 255).first; }

  // A scratch row, whose slack may be overwritten.
  template <class T>
  Row<T> scratch(int planes = 1, bool is_compared = true) {
    const Row<T> row = allocate<T>(n, planes, kSlack, 0);
    for (int c = 0; is_compared && c < planes; ++c) watch(row.plane(c), n);
    return row;
  }

  // The caller's output, where nothing else may change. AddressSanitizer guards its end; without
  // it, some values on both sides are compared too.
  template <class T>
  T* output(int count) {
#ifdef FUSEGEN_CHECKED_ARENA
    const int margin = 0;
#else
    const int margin = 64;
#endif
    T* const row = allocate<T>(count + 2 * margin, 1, 0, 0).first;
    watch(row - variant, variant + count + 2 * margin);
    return row + margin;
  }

  std::vector<uint8_t> result() const {
    std::vector<uint8_t> all;
    for (const auto& [first, size] : watched_) all.insert(all.end(), first, first + size);
    return all;
  }

 private:
  template <class T>
  Row<T> allocate(int count, int planes, int slack, int fill) {
    const ptrdiff_t distance = count + slack + 3 * variant;
    const size_t size = (variant + (planes - 1) * distance + count + slack) * sizeof(T);
    uint8_t* const block = blocks_.emplace_back(new uint8_t[size]).get();
    std::memset(block, fill, size);
    const Row<T> row = planes_from(reinterpret_cast<T*>(block) + variant, distance, planes);
    return variant % 2 && planes == 3 ? row.swapped() : row;
  }

  template <class T>
  void watch(const T* first, size_t count) {
    watched_.emplace_back(reinterpret_cast<const uint8_t*>(first), count * sizeof(T));
  }

  std::minstd_rand random_;
  std::vector<std::unique_ptr<uint8_t[]>> blocks_;
  std::vector<std::pair<const uint8_t*, size_t>> watched_;
};

}  // namespace cpu
}  // namespace
}  // namespace fusegen

#endif
