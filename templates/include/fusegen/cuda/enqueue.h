// Chooses each item's kernel, and queues a batch: Pillow's tables first, then one launch for each
// kernel that is used, or more if its parameters overflow.
#ifndef FUSEGEN_CUDA_ENQUEUE_H_
#define FUSEGEN_CUDA_ENQUEUE_H_

#include <algorithm>
#include <tuple>

#include "../library.h"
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

// A scheme with a reading is one kernel, and has a number.
enum : int {
  kReadings = static_cast<int>(Reading::kNone),
  kSamplerKernel = static_cast<int>(Scheme::kSampler) * kReadings
};

// Loading chroma in pairs was measured only for bilinear, and each kernel costs compile time.
template <class Stage>
constexpr bool is_compiled(Scheme scheme, Reading reading) {
  return scheme != Scheme::kSampler && reading != Reading::kNone &&
         (Schemes<Stage>::value & bit_of(scheme)) != 0 && ToneOf<Stage>::kPads <= int{kMaxPads} &&
         (Stage::kChannels == 3 || reading == Reading::kBytes) &&
         (reading != Reading::kYuvPairs || scheme == Scheme::kBilinear);
}

FUSEGEN_BEGIN_EXHAUSTIVE
inline bool has_block_kernel(const Plan& plan) {
  switch (plan.scheme) {
    case Scheme::kBilinear:
      return Bilinear::takes(plan);
    case Scheme::kBlockMean:
    case Scheme::kArea:
      return true;
    case Scheme::kPillow:
      return Pillow::takes(plan);
    case Scheme::kWarp:
      return AffineWarp::takes(plan);
    case Scheme::kSampler:
      break;
  }
  return false;
}
FUSEGEN_END_EXHAUSTIVE

// Whether two images make the same stage, but for its pointers.
inline bool have_same_layout(const fusegen_image& a, const fusegen_image& b) {
  const fusegen_box box = box_of(a), other = box_of(b);
  return a.width == b.width && a.height == b.height && a.format == b.format && a.depth == b.depth &&
         a.matrix == b.matrix && a.full_range == b.full_range && a.strides[0] == b.strides[0] &&
         a.strides[1] == b.strides[1] && a.third_stride == b.third_stride &&
         std::equal(a.pixel_strides, a.pixel_strides + 3, b.pixel_strides) &&
         a.channel_stride == b.channel_stride && box.x0 == other.x0 && box.y0 == other.y0 &&
         box.x1 == other.x1 && box.y1 == other.y1;
}

inline bool starts_group(Images images, const fusegen_image& image) {
  return &image == images.first || !have_same_layout(image, (&image)[-1]);
}

// Tables are read as vectors, but a workspace need only be aligned for int32_t.
enum : size_t { kTableAlignment = sizeof(PillowTable::Four) };

// `describe(image)` gives an image's stage. All have the size of the canvas.
template <class Describe>
size_t workspace_bytes(Images images, const Describe& describe) {
  size_t words = 0;
  for (const fusegen_image& image : images) {
    if (starts_group(images, image)) words += table_words(describe(image));
  }
  return words ? words * sizeof(int32_t) + kTableAlignment : 0;
}

template <Layout L, class Describe>
class Call {
  using Stage = decltype(std::declval<Describe>()(fusegen_image{}));
  using Value = typename Stage::Value;

 public:
  Call(Images images, const Describe& describe, Value* output, void* workspace, cudaStream_t stream)
      : images_(images),
        describe_(describe),
        output_(output),
        stream_(stream),
        first_(describe(*images.first)) {
    const uintptr_t address =
        divide_up<uintptr_t>(reinterpret_cast<uintptr_t>(workspace), kTableAlignment);
    tables_ = reinterpret_cast<int32_t*>(address * kTableAlignment);
    // Blocks index the output with 32 bits, and a tile may be one row high.
    const Size size = first_.size;
    allows_blocks_ = (Schemes<Stage>::value & ~bit_of(Scheme::kSampler)) != 0 &&
                     size.height <= kMaxGridRows &&
                     int64_t{size.width} * size.height * Stage::kChannels <= INT32_MAX &&
                     is_proven<Stage::kChannels>(tone_of(first_));
  }

  cudaError_t enqueue() const {
    Launcher<TableJob<Stage>> tables({}, stream_);
    unsigned kernels = 0;
    for (Cursor item(*this); item.advance();) {
      kernels |= 1u << item.kernel;
      if (item.index != item.group || table_words(item.stage) == 0) continue;
      new (tables.add(item.group, {})) StageWithTables<Stage>{item.stage, item.tables};
    }
    if (const cudaError_t error = tables.flush()) return error;
    return launch_from(Number<0>{}, kernels);
  }

 private:
  template <int N>
  using Number = std::integral_constant<int, N>;

  // Walks the items. With nowhere to keep them, each launch walks them again.
  struct Cursor {
    const Call& call;
    uint32_t index = UINT32_MAX, group = 0;  // A group is named by its first item.
    Stage stage;
    int32_t* tables;
    Plan plan;
    Source source = {};  // of what the kernel reads
    int kernel = kSamplerKernel;

    explicit Cursor(const Call& of)
        : call(of), stage(of.first_), tables(of.tables_), plan(plan_of(stage, tables)) {}

    bool advance() {
      if (++index == call.images_.count) return false;
      const fusegen_image& image = call.images_.first[index];
      if (index > 0 && starts_group(call.images_, image)) {
        group = index;
        tables += table_words(stage);
        stage = call.describe_(image);
        plan = plan_of(stage, tables);
      }
      kernel = kSamplerKernel;
      if (call.allows_blocks_ && has_block_kernel(plan)) {
        source = source_of(image, plan.region);
        kernel = kernel_for(plan.scheme, reading_of(image, source, plan.region, Stage::kChannels));
      }
      if (kernel == kSamplerKernel) {
        const auto& load = first_stage(stage);
        source = source_of(image, {load.left, load.top, load.size.width, load.size.height});
      }
      return true;
    }

    template <int Planes>
    Item<Planes> entry() const {
      Item<Planes> item = {{}, index, 0};
      for (int i = 0; i < Planes; ++i) item.planes[i] = source.planes[i].first;
      return item;
    }
  };

  static int kernel_for(Scheme scheme, Reading reading) {
    if (reading == Reading::kYuvPairs && !is_compiled<Stage>(scheme, reading))
      reading = Reading::kYuv;
    if (!is_compiled<Stage>(scheme, reading)) return kSamplerKernel;
    return static_cast<int>(scheme) * kReadings + static_cast<int>(reading);
  }

  template <class Job>
  cudaError_t launch(int kernel, const Job& job) const {
    Launcher<Job> launcher(job, stream_);
    for (Cursor item(*this); item.advance();) {
      if (item.kernel != kernel) continue;
      if (void* const room = launcher.add(item.group, item.template entry<Job::kPlanes>())) {
        new (room) typename Job::Shape(Job::shape_of(item));
      }
    }
    return launcher.flush();
  }

  // `kernels` has a bit for each kernel that some item uses.
  template <int K>
  cudaError_t launch_from(Number<K>, unsigned kernels) const {
    using IsCompiled =
        std::integral_constant<bool, is_compiled<Stage>(static_cast<Scheme>(K / kReadings),
                                                        static_cast<Reading>(K % kReadings))>;
    const cudaError_t error = kernels >> K & 1 ? launch_blocks<K>(IsCompiled{}) : cudaSuccess;
    return error ? error : launch_from(Number<K + 1>{}, kernels);
  }

  cudaError_t launch_from(Number<kSamplerKernel>, unsigned kernels) const {
    if (!(kernels >> kSamplerKernel & 1)) return cudaSuccess;
    return launch(kSamplerKernel, SamplerJob<L, Stage>{output_, 0});
  }

  template <int K>
  cudaError_t launch_blocks(std::false_type) const {
    return cudaSuccess;
  }

  template <int K>
  cudaError_t launch_blocks(std::true_type) const {
    using Reader = ReaderFor<static_cast<Reading>(K % kReadings), Stage::kChannels>;
    using Job =
        BlockJob<std::tuple_element_t<K / kReadings, Resamplers>, Reader, L, Value, ToneOf<Stage>>;
    return launch(K, Job(output_, first_.size, tone_of(first_)));
  }

  Images images_;
  const Describe& describe_;
  Value* output_;
  cudaStream_t stream_;
  Stage first_;
  int32_t* tables_;
  bool allows_blocks_;
};

// There is at least one image, all are valid, and the workspace has workspace_bytes.
template <Layout L, class Describe, class Value>
cudaError_t enqueue(Images images, const Describe& describe, Value* output, void* workspace,
                    cudaStream_t stream) {
  return Call<L, Describe>(images, describe, output, workspace, stream).enqueue();
}

}  // namespace cuda
}  // namespace
}  // namespace fusegen

#endif
