// A CPU kernel is a chain of row sources. Each asks the one before it for just the rows and columns
// that it needs, so no image ever lies between two stages.
#ifndef FUSEGEN_CPU_ROWS_H_
#define FUSEGEN_CPU_ROWS_H_

#include "arena.h"
#include "prefetch.h"
#include "table_cache.h"

namespace fusegen {
namespace FUSEGEN_PRIVATE {
namespace cpu {

// Row functions work in whole vectors. So this many values past the end of any row may be read,
// and past the end of a scratch row, written. Only the caller's output is written exactly.
constexpr int kSlack = 256;

struct Span {
  int begin, size;

  int end() const { return begin + size; }
};

// One row of every channel. It is two words, so that it is passed in registers: a copy through
// memory would stall behind the pending stores to the output.
template <class T>
struct Row {
  T* first;
  ptrdiff_t distance;  // from one plane to the next

  T* plane(int c) const { return first + c * distance; }
  Row operator+(ptrdiff_t offset) const { return {first + offset, distance}; }
  Row swapped() const { return {plane(2), -distance}; }
  Row<const T> readable() const { return {first, distance}; }
};

// The planes of a gray row are all the same one.
template <class T>
Row<T> planes_from(T* first, ptrdiff_t distance, int channels) {
  return {first, channels == 1 ? 0 : distance};
}

// Consecutive rows, which are `pitch` values apart.
template <class T>
struct Band {
  Span rows;
  Row<T> top;
  ptrdiff_t pitch;

  Row<T> row(int y) const { return top + (y - rows.begin) * pitch; }
  // It may come out empty.
  Band within(int begin, int end) const {
    begin = clamped(begin, rows.begin, rows.end());
    const int size = minimum(end, rows.end()) - begin;
    return {{begin, maximum(size, 0)}, size > 0 ? row(begin) : top, pitch};
  }
};

// Work that can be shared between rows is done for this many at a time.
constexpr int kBandRows = 16;

// Normalises a level from 0 to 255 with no division, by a factor that is held in two floats.
struct LevelScale {
  float mean, coarse, fine;
};

// Read as a float16, a level of 16 bits is that many of these.
constexpr float kLevelUnit = 1.f / (1 << 24);

// A row of the output, and a LevelScale for each of its channels.
struct ScaledRow {
  Row<float> row;
  const LevelScale* scales;
};

// kSimd is AVX2 on x86-64 and NEON on AArch64.
enum class Isa { kPortable, kSimd, kAvx512 };

struct Context {
  Arena& arena;
  Isa isa;
  TableCache* tables = nullptr;

  // Returns build(context), or an earlier result for the same key. `build` must depend on nothing
  // but the key and the instruction set.
  template <class Key, class Build>
  auto& table(const Key& key, const Build& build) const {
    const auto in = [&](Arena& memory) -> auto& { return build(Context{memory, isa}); };
    return tables ? tables->get(key.with(isa), arena, in) : in(arena);
  }

  template <class T>
  Row<T> scratch_row(int width, int channels) const {
    const size_t pitch = pitch_for<T>(width);
    return planes_from(arena.take<T>(pitch * channels), static_cast<ptrdiff_t>(pitch), channels);
  }

  template <class T>
  static size_t pitch_for(int width) {
    return divide_up<size_t>(width + kSlack, Arena::kAlignment) * Arena::kAlignment;
  }
};

struct ResizeJob;

template <class T>
class Rows {
 public:
  const int width, channels;
  // From one value of a plane to the next in the rows that `read` gives: 1, or 3 or 4 for a view of
  // interleaved pixels.
  const int step;
  // If those rows lie in the caller's image, the bytes from one to the next; else 0.
  ptrdiff_t stride = 0;
  // If not null, the same rows from right to left, which are cheaper to read.
  Rows* reversed = nullptr;

  // The row is valid until the next call.
  virtual Row<const T> read(int y) = 0;
  // Where the rows are interleaved and lie in the caller's image with their slack, the first one.
  // Otherwise its pointer is null.
  virtual Row<const T> in_place(Span /*rows*/) const { return {}; }
  // Writes separate planes. 8-bit rows overrun into the slack, so they must go to scratch.
  virtual void write(int y, Row<T> to) = 0;
  virtual void write_band(const Band<T>& to) {
    for (int y = to.rows.begin; y < to.rows.end(); ++y) write(y, to.row(y));
  }
  // For 8-bit rows whose last pass can normalise as it goes, up to kBandRows at a time. The others
  // write nothing and return false.
  virtual bool write_scaled(const Band<float>&, const LevelScale*) { return false; }
  // The columns that a resize with one tap picks, if computing only those is cheaper; else null.
  virtual Rows* picked(const ResizeJob&, const Context&) { return nullptr; }

 protected:
  Rows(int row_width, int row_channels, int row_step)
      : width(row_width), channels(row_channels), step(row_step) {}
  ~Rows() = default;
};

// A row source with no storage behind it: `read` computes the row into a buffer.
template <class T>
class ComputedRows : public Rows<T> {
 public:
  Row<const T> read(int y) override {
    this->write(y, buffer_);
    return buffer_.readable();
  }

 protected:
  ComputedRows(int row_width, int row_channels, const Context& context)
      : Rows<T>(row_width, row_channels, 1),
        isa_(context.isa),
        buffer_(context.scratch_row<T>(row_width, row_channels)) {}
  ~ComputedRows() = default;

  const Isa isa_;
  const Row<T> buffer_;
};

inline int power_of_two_from(int n) { return n <= 1 ? 1 : 2 * power_of_two_from((n + 1) / 2); }

// Keeps the results of a horizontal pass for as long as the vertical one needs them.
template <class T>
class RowCache {
 public:
  // Holds any `capacity` consecutive rows at once.
  RowCache(int capacity, int width, int channels, const Context& context)
      : mask_(power_of_two_from(capacity) - 1),
        channels_(channels),
        pitch_(Context::pitch_for<T>(width)),
        values_(context.arena.take<T>(pitch_ * channels * (mask_ + 1))),
        cached_rows_(context.arena.take<int>(mask_ + 1)) {
    clear();
  }

  void clear() {
    for (int slot = 0; slot <= mask_; ++slot) cached_rows_[slot] = INT32_MIN;
  }

  template <class Compute>
  Row<const T> get(int y, Compute&& compute) {
    const int slot = y & mask_;
    const Row<T> row =
        planes_from(values_ + pitch_ * channels_ * slot, static_cast<ptrdiff_t>(pitch_), channels_);
    if (std::exchange(cached_rows_[slot], y) != y) compute(row);
    return row.readable();
  }

 private:
  const int mask_, channels_;
  const size_t pitch_;
  T* const values_;
  int* const cached_rows_;
};

}  // namespace cpu
}  // namespace FUSEGEN_PRIVATE
}  // namespace fusegen

#endif
