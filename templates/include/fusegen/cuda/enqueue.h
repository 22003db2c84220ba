// Chooses each item's kernel, and queues the work: Pillow's tables first, then one launch for each
// kernel that is used, or more if its parameters overflow.
#ifndef FUSEGEN_CUDA_ENQUEUE_H_
#define FUSEGEN_CUDA_ENQUEUE_H_

#include <tuple>

#include "../c_api.h"
#include "blocks/area.h"
#include "blocks/bilinear.h"
#include "blocks/pillow.h"
#include "blocks/warp.h"
#include "sampler_jobs.h"

namespace fusegen {
namespace {
namespace cuda {

// In the order of Scheme.
using Resamplers = std::tuple<Bilinear, BlockMean, Area, Pillow, AffineWarp>;

// kernel id = scheme * kReadings + reading
enum : int {
  kReadings = static_cast<int>(Reading::kNone),
  kSamplerKernel = static_cast<int>(Scheme::kSampler) * kReadings
};

// Loading chroma in pairs was measured only for bilinear, and each kernel costs compile time.
template <class Stage>
constexpr bool is_compiled(Scheme scheme, Reading reading) {
  return scheme != Scheme::kSampler && reading != Reading::kNone &&
         (Schemes<Stage>::value & bit_of(scheme)) != 0 &&
         EpilogueOf<Stage>::kPads <= int{kMaxPads} &&
         (Stage::kChannels == 3 || reading == Reading::kBytes) &&
         (reading != Reading::kYuvPairs || scheme == Scheme::kBilinear);
}

FUSEGEN_BEGIN_EXHAUSTIVE
inline bool has_block_kernel(const FlatGeometry& flat) {
  switch (flat.scheme) {
    case Scheme::kBilinear:
      return Bilinear::takes(flat);
    case Scheme::kBlockMean:
    case Scheme::kArea:
      return true;
    case Scheme::kPillow:
      return Pillow::takes(flat);
    case Scheme::kWarp:
      return AffineWarp::takes(flat);
    case Scheme::kSampler:
      break;
  }
  return false;
}
FUSEGEN_END_EXHAUSTIVE

// Pieces go by item, then by image, so that the frames of a clip share their stages.
template <class Work>
int item_of(const Work& work, size_t piece) {
  return Work::kLayout == Layout::kStrided ? static_cast<int>(piece / work.images.count) : 0;
}

template <class Work>
const fusegen_image& image_of(const Work& work, size_t piece) {
  return work.images.first[piece - item_of(work, piece) * work.images.count];
}

template <class Work>
auto stage_of(const Work& work, size_t piece) {
  return work.describe(image_of(work, piece), item_of(work, piece));
}

template <class Work>
Destination destination_of(const Work& work, size_t piece, Size size) {
  return work.locate(&image_of(work, piece) - work.images.first, item_of(work, piece), size);
}

template <class Work>
bool starts_group(const Work& work, size_t piece) {
  const fusegen_image& image = image_of(work, piece);
  return &image == work.images.first || !have_same_layout(image, (&image)[-1]);
}

// Tables are read as vectors, but a workspace need only be aligned for int32_t.
enum : size_t { kTableAlignment = sizeof(PillowTable::Four) };

template <class Work>
size_t workspace_bytes(const Work& work) {
  if (!HasTables<decltype(stage_of(work, 0))>::value) return 0;
  size_t words = 0;
  for (size_t piece = 0; piece < work.images.count * work.items; ++piece) {
    if (starts_group(work, piece)) words += table_words(stage_of(work, piece));
  }
  return words ? words * sizeof(int32_t) + kTableAlignment : 0;
}

// The pieces from `begin` to `end`, which have one size and one set of strides.
template <class Work>
class Call {
  using Stage = decltype(stage_of(std::declval<Work>(), 0));
  using Value = typename Stage::Value;
  static constexpr Layout L = Work::kLayout;

 public:
  Call(const Work& work, size_t begin, size_t end, void* workspace, cudaStream_t stream)
      : work_(work),
        begin_(begin),
        end_(end),
        output_(static_cast<Value*>(work.output)),
        stream_(stream),
        first_(stage_of(work, begin)),
        place_(destination_of(work, begin, first_.size)) {
    const uintptr_t address =
        divide_up<uintptr_t>(reinterpret_cast<uintptr_t>(workspace), kTableAlignment);
    tables_ = reinterpret_cast<int32_t*>(address * kTableAlignment);
    // Blocks index the output with 32 bits, and a tile may be one row high.
    const Size size = first_.size;
    allows_blocks_ = (Schemes<Stage>::value & ~bit_of(Scheme::kSampler)) != 0 &&
                     size.height <= kMaxGridRows &&
                     int64_t{size.width} * size.height * Stage::kChannels <= INT32_MAX &&
                     fast_division_is_exact<Stage::kChannels>(epilogue_of(first_));
  }

  // The items mostly share a kernel, so the first one's launch also finds out the others'.
  cudaError_t enqueue() {
    cudaError_t error = HasTables<Stage>::value ? fill_tables() : cudaSuccess;
    Cursor first(*this);
    first.advance();
    kernels_ = 1u << first.kernel;
    for (unsigned launched = 0; !error && launched != kernels_;)
      error = launch_from(Number<0>{}, kernels_ & ~std::exchange(launched, kernels_));
    return error;
  }

 private:
  template <int N>
  using Number = std::integral_constant<int, N>;

  // Walks the items. With nowhere to keep them, each launch walks them again.
  struct Cursor {
    const Call& call;
    size_t index, group;  // A group is named by its first item.
    Stage stage;
    int32_t* tables;
    FlatGeometry flat;
    Source source = {};  // of what the kernel reads
    int kernel = kSamplerKernel;

    explicit Cursor(const Call& of)
        : call(of),
          index(of.begin_ - 1),
          group(of.begin_),
          stage(of.first_),
          tables(of.tables_),
          flat(flattened(stage, tables)) {}

    bool advance() {
      if (++index == call.end_) return false;
      const fusegen_image& image = image_of(call.work_, index);
      if (index > call.begin_ && starts_group(call.work_, index)) {
        group = index;
        tables += table_words(stage);
        stage = stage_of(call.work_, index);
        flat = flattened(stage, tables);
      }
      kernel = kSamplerKernel;
      if (call.allows_blocks_ && has_block_kernel(flat)) {
        source = source_of(image, flat.region);
        kernel = kernel_for(flat.scheme, reading_of(image, source, flat.region, Stage::kChannels));
      }
      if (kernel == kSamplerKernel) {
        const auto& load = first_stage(stage);
        source = source_of(image, {load.left, load.top, load.size.width, load.size.height});
      }
      return true;
    }

    template <int Planes>
    Item<Planes> entry() const {
      const uint64_t offset = destination_of(call.work_, index, stage.size).offset;
      Item<Planes> item = {
          {}, static_cast<uint32_t>(offset), static_cast<uint16_t>(offset >> 32), 0};
      for (int i = 0; i < Planes; ++i) item.planes[i] = source.planes[i].first;
      return item;
    }
  };

  cudaError_t fill_tables() const {
    Launcher<TableJob<Stage>> tables({}, stream_);
    for (Cursor item(*this); item.advance();) {
      if (item.index != item.group || table_words(item.stage) == 0) continue;
      new (tables.add(item.group, {})) StageWithTables<Stage>{item.stage, item.tables};
    }
    return tables.flush();
  }

  static int kernel_for(Scheme scheme, Reading reading) {
    if (reading == Reading::kYuvPairs && !is_compiled<Stage>(scheme, reading))
      reading = Reading::kYuv;
    if (!is_compiled<Stage>(scheme, reading)) return kSamplerKernel;
    return static_cast<int>(scheme) * kReadings + static_cast<int>(reading);
  }

  template <class Job>
  cudaError_t launch(int kernel, const Job& job) {
    Launcher<Job> launcher(job, stream_);
    for (Cursor item(*this); item.advance();) {
      kernels_ |= 1u << item.kernel;
      if (item.kernel != kernel) continue;
      if (void* const room = launcher.add(item.group, item.template entry<Job::kPlanes>())) {
        new (room) typename Job::Shape(Job::shape_of(item));
      }
    }
    return launcher.flush();
  }

  // `kernels` has a bit for each kernel to launch.
  template <int K>
  cudaError_t launch_from(Number<K>, unsigned kernels) {
    using IsCompiled =
        std::integral_constant<bool, is_compiled<Stage>(static_cast<Scheme>(K / kReadings),
                                                        static_cast<Reading>(K % kReadings))>;
    const cudaError_t error = kernels >> K & 1 ? launch_blocks<K>(IsCompiled{}) : cudaSuccess;
    return error ? error : launch_from(Number<K + 1>{}, kernels);
  }

  cudaError_t launch_from(Number<kSamplerKernel>, unsigned kernels) {
    if (!(kernels >> kSamplerKernel & 1)) return cudaSuccess;
    return launch(kSamplerKernel, SamplerJob<L, Stage>{output_, place_.strides, 0});
  }

  template <int K>
  cudaError_t launch_blocks(std::false_type) {
    return cudaSuccess;
  }

  template <int K>
  cudaError_t launch_blocks(std::true_type) {
    using Reader = ReaderFor<static_cast<Reading>(K % kReadings), Stage::kChannels>;
    using Job = BlockJob<std::tuple_element_t<K / kReadings, Resamplers>, Reader, L, Value,
                         EpilogueOf<Stage>>;
    return launch(K, Job(output_, first_.size, place_.strides, epilogue_of(first_)));
  }

  const Work& work_;
  size_t begin_, end_;
  Value* output_;
  cudaStream_t stream_;
  Stage first_;
  Destination place_;
  int32_t* tables_;
  bool allows_blocks_;
  unsigned kernels_ = 0;  // a bit for each that some item is known to use
};

// The work has an image, all its images are valid, and the workspace has workspace_bytes. Each Call
// uses the workspace from its start, since the stream runs them in order.
template <class Work>
cudaError_t enqueue(const Work& work, void* workspace, cudaStream_t stream) {
  const size_t count = work.images.count * work.items;
  const auto kind_of = [&](size_t piece) {
    const Size size = stage_of(work, piece).size;
    return std::make_tuple(size.width, size.height,
                           destination_of(work, piece, size).strides.copies);
  };
  for (size_t begin = 0, end = count; begin < count; begin = end) {
    if (Work::kLayout == Layout::kStrided) {
      const auto kind = kind_of(begin);
      for (end = begin + 1; end < count && kind_of(end) == kind;) ++end;
    }
    if (const cudaError_t error = Call<Work>(work, begin, end, workspace, stream).enqueue())
      return error;
  }
  return cudaSuccess;
}

}  // namespace cuda
}  // namespace
}  // namespace fusegen

#endif
