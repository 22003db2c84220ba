// A Transform for the MMDeploy SDK that runs a whole pipeline and sets its metadata.
//
// Besides what c_api.h requires, its Pipeline has kNumbers, kUsesBox, `tag` and `annotate`.
#ifndef FUSEGEN_SDK_TRANSFORM_H_
#define FUSEGEN_SDK_TRANSFORM_H_

#include <initializer_list>
#include <string>
#include <vector>

#include "../cpu/c_api.h"
#include "devices.h"
#include "formats.h"
#include "mmdeploy.h"

namespace fusegen {
namespace {
namespace sdk {

// The size as loaded, and after each step.
template <Color C>
std::vector<Extent> sizes_along(const Load<C>& stage) {
  return {extent_of(stage.size)};
}

template <class In, class T>
std::vector<Extent> sizes_along(const StageBase<In, T>& stage) {
  std::vector<Extent> sizes = sizes_along(stage.in);
  sizes.push_back(extent_of(stage.size));
  return sizes;
}

class Metadata {
 public:
  explicit Metadata(mmdeploy::Value& data) : data_(data) {}

  template <class T>
  void one(const std::string& key, double value) {
    entry(key) = static_cast<T>(value);
  }

  template <class T>
  void list(const std::string& key, std::initializer_list<double> values) {
    mmdeploy::Value::Array items;
    for (const double value : values) items.emplace_back(static_cast<T>(value));
    entry(key) = std::move(items);
  }

 private:
  mmdeploy::Value& entry(const std::string& key) {
    const size_t dot = key.find('.');
    return dot == key.npos ? data_[key] : data_[key.substr(0, dot)][key.substr(dot + 1)];
  }

  mmdeploy::Value& data_;
};

inline mmdeploy::Result<void> failure(const std::string& cause) {
  MMDEPLOY_ERROR("fusegen: {}", cause);
  return mmdeploy::Status(mmdeploy::eInvalidArgument);
}

inline mmdeploy::Result<void> to_result(fusegen_status status) {
  if (status == FUSEGEN_OK) return mmdeploy::success();
  return failure(fusegen_status_text(status));
}

inline fusegen_image image_of(int64_t width, int64_t height, int32_t format) {
  fusegen_image image = {};
  image.width = static_cast<int32_t>(width);
  image.height = static_cast<int32_t>(height);
  image.format = format;
  return image;
}

// Leaves the pixels out, since they may have to move first.
inline mmdeploy::Result<void> describe_mat(const mmdeploy::Mat& mat, fusegen_image* image) {
  if (mat.type() != mmdeploy::DataType::kINT8) return failure("the image is not 8-bit");
  const int32_t format = format_named(mmdeploy::to_string(mat.pixel_format()).c_str());
  if (format == kUnknownFormat) return failure(kUnknownFormatError);
  *image = image_of(mat.width(), mat.height(), format);
  return mmdeploy::success();
}

inline std::vector<double> numbers_in(const mmdeploy::Value& config, size_t count) {
  std::vector<double> numbers;
  if (config.contains("numbers") && config["numbers"].is_array()) {
    for (const auto& number : config["numbers"]) numbers.push_back(number.get<double>());
  }
  if (numbers.size() != count) {
    MMDEPLOY_ERROR("fusegen: `numbers` in pipeline.json was changed; run `fusegen enable` again");
    mmdeploy::throw_exception(mmdeploy::eInvalidArgument);
  }
  return numbers;
}

// A colour Tensor is read as kTensorFormat, by the pipeline ForTensor.
template <class Pipeline, fusegen_format kTensorFormat = FUSEGEN_BGR, class ForTensor = Pipeline>
class FusedTransform : public mmdeploy::Transform {
  using Element = typename StageOf<Pipeline>::Value;

 public:
  explicit FusedTransform(const mmdeploy::Value& config)
      : numbers_(numbers_in(config, Pipeline::kNumbers)) {
    // Without a kernel for the device it computes on the host, and the SDK moves the tensor.
    const mmdeploy::Device device = mmdeploy::operation::gContext().device();
    const auto found = fusegen_devices::cuda_kernels().find(Pipeline::tag());
    if (found != fusegen_devices::cuda_kernels().end() &&
        mmdeploy::GetPlatformName(device) == std::string("cuda")) {
      cuda_ = &found->second;
      device_ = device;
    }
  }

  // As in the SDK's loader, a Tensor at `img` comes first. PoseTracker passes one.
  mmdeploy::Result<void> Apply(mmdeploy::Value& data) override {
    if (data.contains("img") && data["img"].is_any<mmdeploy::Tensor>())
      return apply_to_tensor(data);
    if (!data.contains("ori_img")) return failure("the input has no `ori_img` and no Tensor `img`");
    const auto mat = data["ori_img"].get<mmdeploy::Mat>();
    fusegen_image image = {};
    OUTCOME_TRY(describe_mat(mat, &image));
    data["img_fields"] = mmdeploy::Value::Array{"img"};
    data["ori_shape"] = {1, mat.height(), mat.width(), mat.channel()};
    return apply(Input::kMat, mat, image, data);
  }

 private:
  using Input = fusegen_devices::Input;

  mmdeploy::Result<void> apply_to_tensor(mmdeploy::Value& data) const {
    const auto tensor = data["img"].get<mmdeploy::Tensor>();
    const mmdeploy::TensorShape& shape = tensor.shape();
    if (tensor.data_type() != mmdeploy::DataType::kINT8 || shape.size() != 4 || shape[0] != 1 ||
        (shape[3] != 1 && shape[3] != 3)) {
      return failure("the Tensor at `img` is not 8-bit, or not [1, height, width, 1 or 3]");
    }
    const int32_t format = shape[3] == 1 ? FUSEGEN_GRAY : kTensorFormat;
    return apply(Input::kTensor, tensor, image_of(shape[2], shape[1], format), data);
  }

  // `pixels` is the Mat or the Tensor that `image` describes.
  template <class Pixels>
  mmdeploy::Result<void> apply(Input input, const Pixels& pixels, fusegen_image image,
                               mmdeploy::Value& data) const {
    const Pipeline pipeline = {numbers_.data()};
    // Only top-down pose reads `bbox`, as x, y, width and height.
    if (Pipeline::kUsesBox && data.contains("bbox") && data["bbox"].size() >= 4) {
      const auto at = [&](int i) { return double{data["bbox"][i].get<float>()}; };
      image.box = {at(0), at(1), at(0) + at(2), at(1) + at(3)};
      image.has_box = 1;
    }
    // The SDK ends the process on any error, and one detector's stray box should not do that. Its
    // own transform also makes a black picture of a box that misses the image.
    fusegen_shape shape = {};
    if (image.has_box && is_valid(image) && query_shape(pipeline, {&image, 1}, &shape)) {
      MMDEPLOY_ERROR("fusegen: a box is empty, not finite or off the image; it is read as black");
      image = image_of(1, 1, FUSEGEN_GRAY);
      OUTCOME_TRY(compute(input, black_pixel(), image, data));
    } else {
      OUTCOME_TRY(compute(input, pixels, image, data));
    }
    Metadata metadata(data);
    pipeline.annotate(image, metadata);
    return mmdeploy::success();
  }

  // Stores the result at `img`.
  template <class Pixels>
  mmdeploy::Result<void> compute(Input input, const Pixels& pixels, fusegen_image image,
                                 mmdeploy::Value& data) const {
    auto& context = mmdeploy::operation::gContext();
    context.Track(pixels);  // a queued kernel reads it after `img` is replaced
    fusegen_shape shape = {};
    OUTCOME_TRY(to_result(query_shape(Pipeline{numbers_.data()}, {&image, 1}, &shape)));
    const bool is_on_host = pixels.device().is_host();
    if (cuda_ && is_on_host) {
      // An upload takes far longer than either kernel, so the smaller of two goes up: the pixels
      // that the result depends on, or the result.
      const fusegen_devices::Kernel& kernel = cuda_->for_input(input);
      image.planes[0] = pixels.template data<uint8_t>();
      size_t moved = 0, frame_bytes = 0;
      kernel.upload_sizes(numbers_.data(), &image, &moved, &frame_bytes);
      if (moved > sizeof(Element) * shape.channels * shape.height * shape.width) {
        OUTCOME_TRY(run_on_host(input, image, shape, data));
        OUTCOME_TRY(auto uploaded, mmdeploy::operation::Secure(data["img"].get<mmdeploy::Tensor>(),
                                                               device_, context.stream()));
        data["img"] = std::move(uploaded);
        return mmdeploy::success();
      }
      const mmdeploy::Buffer frame(device_, frame_bytes);
      context.Track(frame);
      OUTCOME_TRY(cuda_result(
          kernel.upload(numbers_.data(), &image, frame.GetNative(), context.stream().GetNative())));
      return enqueue(input, image, shape, data);
    }
    OUTCOME_TRY(auto source, mmdeploy::operation::Secure(pixels, device_, context.stream()));
    image.planes[0] = source.template data<uint8_t>();
    if (cuda_) return enqueue(input, image, shape, data);
    // A download from the device may still be under way.
    if (!is_on_host) {
      OUTCOME_TRY(context.stream().Wait());
    }
    return run_on_host(input, image, shape, data);
  }

  mmdeploy::Result<void> run_on_host(Input input, const fusegen_image& image,
                                     const fusegen_shape& shape, mmdeploy::Value& data) const {
    const fusegen_tensor output = new_result(mmdeploy::Device("cpu"), shape, data);
    fusegen_options options = {};
    options.plan = cpu::static_plan();
    const auto run = [&](auto each) { return cpu::run(each, {&image, 1}, &output, &options); };
    return to_result(input == Input::kMat ? run(Pipeline{numbers_.data()})
                                          : run(ForTensor{numbers_.data()}));
  }

  // Puts an unwritten tensor at `img`.
  static fusegen_tensor new_result(mmdeploy::Device device, const fusegen_shape& shape,
                                   mmdeploy::Value& data) {
    mmdeploy::Tensor tensor(tensor_desc(device, shape));
    mmdeploy::operation::gContext().Track(tensor);
    const fusegen_tensor output = {tensor.data(), static_cast<size_t>(tensor.byte_size()), 0, 0};
    data["img"] = std::move(tensor);
    return output;
  }

  mmdeploy::Result<void> cuda_result(fusegen_status status) const {
    return status == FUSEGEN_CUDA_ERROR ? failure(cuda_->last_error()) : to_result(status);
  }

  static mmdeploy::Mat black_pixel() {
    static uint8_t level = 0;
    return {1,
            1,
            mmdeploy::PixelFormat::kGRAYSCALE,
            mmdeploy::DataType::kINT8,
            &level,
            mmdeploy::Device("cpu")};
  }

  static mmdeploy::TensorDesc tensor_desc(mmdeploy::Device device, const fusegen_shape& shape) {
    using mmdeploy::DataType;
    using mmdeploy::TensorShape;
    return {device, std::is_same_v<Element, float> ? DataType::kFLOAT : DataType::kINT8,
            Pipeline::kLayout == Layout::kChw
                ? TensorShape{1, shape.channels, shape.height, shape.width}
                : TensorShape{1, shape.height, shape.width, shape.channels},
            ""};
  }

  mmdeploy::Result<void> enqueue(Input input, const fusegen_image& image,
                                 const fusegen_shape& shape, mmdeploy::Value& data) const {
    auto& context = mmdeploy::operation::gContext();
    const fusegen_tensor output = new_result(device_, shape, data);
    const fusegen_devices::Kernel& kernel = cuda_->for_input(input);
    fusegen_options options = {};
    options.stream = context.stream().GetNative();
    OUTCOME_TRY(to_result(kernel.workspace(numbers_.data(), &image, &options.workspace_bytes)));
    if (options.workspace_bytes > 0) {
      const mmdeploy::Buffer workspace(device_, options.workspace_bytes);
      context.Track(workspace);  // kept until the stream has been waited for
      options.workspace = workspace.GetNative();
    }
    return cuda_result(kernel.run(numbers_.data(), &image, &output, &options));
  }

  std::vector<double> numbers_;
  mmdeploy::Device device_{"cpu"};
  const fusegen_devices::Kernels* cuda_ = nullptr;
};

}  // namespace sdk
}  // namespace
}  // namespace fusegen

#endif
