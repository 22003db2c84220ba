// The row sources that use vectors, and the scheduler: most of a kernel's code, and none of it
// particular to a pipeline.
//
// instantiate.h includes their definitions, so a generated source is complete. With
// FUSEGEN_PREBUILT it does not, and fusegen links objects that it has compiled once: the functions
// below and PillowResize, and each other struct that the source names in a "Links" comment.
#ifndef FUSEGEN_CPU_FACTORIES_H_
#define FUSEGEN_CPU_FACTORIES_H_

#include "../pointwise.h"
#include "axis_taps.h"
#include "resize_job.h"
#include "sums.h"

namespace fusegen {
namespace FUSEGEN_PRIVATE {
namespace cpu {

#ifdef FUSEGEN_PREBUILT
#define FUSEGEN_COMMON
#else
#define FUSEGEN_COMMON inline
#endif

// A Warp stage of any colour.
struct WarpJob {
  Source source;
  Color color;
  Size from, to;
  Affine to_source;
  Pixel<uint8_t, 3> fill;
};

FUSEGEN_COMMON Isa best_isa();
FUSEGEN_COMMON const char* name_of(Isa isa);

FUSEGEN_COMMON Rows<uint8_t>& loaded_rows(const Source& source, Size size, Span columns,
                                          Color color, const Context& context);
FUSEGEN_COMMON Rows<uint8_t>& over_white_rows(Rows<uint8_t>& color, const Source& source, Size size,
                                              Span columns, const Context& context);
FUSEGEN_COMMON Rows<uint8_t>& mirrored_rows(Rows<uint8_t>& source, const Context& context);
FUSEGEN_COMMON Rows<uint8_t>& nearest_rows(Rows<uint8_t>& source, const ResizeJob& job,
                                           const Context& context);
FUSEGEN_COMMON Rows<uint8_t>& linear_rows(Rows<uint8_t>& source, const ResizeJob& job,
                                          const Context& context);
FUSEGEN_COMMON Rows<uint8_t>& warped_rows(const WarpJob& warp, Span columns,
                                          const Context& context);
// `norm` has an entry for each channel.
FUSEGEN_COMMON Rows<float>& normalized_rows(Scaling scaling, Rows<uint8_t>& source,
                                            const Norm* norm, const Context& context);
FUSEGEN_COMMON Rows<float>& normalized_rows(Scaling scaling, Rows<float>& source, const Norm* norm,
                                            const Context& context);

// The functions of a Map that have vector code.
template <class F>
constexpr bool kIsEncoding = std::is_same_v<F, ToFloat16> || std::is_same_v<F, ToBfloat16> ||
                             std::is_same_v<F, Quantization>;
FUSEGEN_COMMON Rows<uint16_t>& encoded_rows(Rows<float>& source, ToFloat16, const Context& context);
FUSEGEN_COMMON Rows<uint16_t>& encoded_rows(Rows<float>& source, ToBfloat16,
                                            const Context& context);
FUSEGEN_COMMON Rows<uint8_t>& encoded_rows(Rows<float>& source, Quantization quantization,
                                           const Context& context);

FUSEGEN_COMMON void fill_floats(Isa isa, float value, float* to, ptrdiff_t pitch, int runs,
                                size_t length);
FUSEGEN_COMMON void interleave_row(Isa isa, Row<const uint8_t> from, uint8_t* pixels, int n);
FUSEGEN_COMMON void interleave_row(Isa isa, Row<const uint16_t> from, uint16_t* pixels, int n);
FUSEGEN_COMMON void interleave_row(Isa isa, Row<const float> from, float* pixels, int n);

// A copy past the cache, where that is possible. Other threads see it after finish_streaming.
FUSEGEN_COMMON bool can_stream(Isa isa);
FUSEGEN_COMMON void stream_copy(void* to, const void* from, size_t bytes);
FUSEGEN_COMMON void finish_streaming();

// Pillow's filters, with PillowSum, and torch's for 8-bit images, with TorchSum.
template <class Sum>
struct PillowResize {
  static Rows<uint8_t>& rows(Rows<uint8_t>& source, const ResizeJob& work, const TapFactory& taps,
                             const Context& context);
};

// The filters that neither that nor a function above serves.
template <Filter F>
struct ByteResize {
  static Rows<uint8_t>& rows(Rows<uint8_t>& source, const ResizeJob& work, const Context& context);
};

template <Filter F>
struct FloatResize {
  static Rows<float>& rows(Rows<uint8_t>& source, const ResizeJob& work, const Context& context);
  static Rows<float>& rows(Rows<float>& source, const ResizeJob& work, const Context& context);
};

// Writes one item. Making it takes all the scratch memory; running it takes none.
class Writer {
 public:
  const int strips;  // rows, or rows of patches

  virtual void write(Span which) const = 0;

 protected:
  explicit Writer(int count) : strips(count) {}
  ~Writer() = default;
};

// Items that may be written in any order, by any threads.
struct Pieces {
  size_t count;
  const void* work;
  const Writer& (*writer_of)(const void* work, size_t piece, const Context& context);
};

FUSEGEN_COMMON size_t scratch_bytes(const Pieces& pieces, const fusegen_options& options);
FUSEGEN_COMMON fusegen_status write_pieces(const Pieces& pieces, const fusegen_options& options);
FUSEGEN_COMMON fusegen_parallel_for builtin_pool();

inline Rows<float>& float_rows(Rows<float>& source, const Context&) { return source; }

inline Rows<float>& float_rows(Rows<uint8_t>& source, const Context& context) {
  const Norm identity[3] = {{0, 1}, {0, 1}, {0, 1}};
  return normalized_rows(Scaling::kMultiply, source, identity, context);
}

}  // namespace cpu
}  // namespace FUSEGEN_PRIVATE
}  // namespace fusegen

#endif
