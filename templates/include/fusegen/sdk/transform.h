// A Transform for the MMDeploy SDK that runs a whole pipeline and sets its metadata.
//
// ForMat and ForTensor are pipelines as library.h requires them, one for each kind of input.
// Pipeline adds constants and `annotate` to ForMat: see templates/sdk/transform_kernel.jinja.
#ifndef FUSEGEN_SDK_TRANSFORM_H_
#define FUSEGEN_SDK_TRANSFORM_H_

#include <initializer_list>
#include <string>
#include <vector>

#include "../cpu/library.h"
#include "devices.h"
#include "formats.h"
#include "mmdeploy.h"

namespace fusegen {
namespace {
namespace sdk {

// The size as loaded, and after each step.
template <Color C>
std::vector<Extent> step_sizes(const Load<C>& stage) {
  return {extent_of(stage.size)};
}

template <class In, class T>
std::vector<Extent> step_sizes(const StageBase<In, T>& stage) {
  std::vector<Extent> sizes = step_sizes(stage.in);
  sizes.push_back(extent_of(stage.size));
  return sizes;
}

class Metadata {
 public:
  explicit Metadata(mmdeploy::Value& data) : data_(data) {}

  template <class T>
  void set(const std::string& key, double value) {
    entry(key) = static_cast<T>(value);
  }

  template <class T>
  void set_list(const std::string& key, std::initializer_list<double> values) {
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

template <class Pipeline>
class FusedTransform : public mmdeploy::Transform {
  using Element = typename StageOf<Pipeline>::Value;

 public:
  explicit FusedTransform(const mmdeploy::Value& config) {
    if (config.contains("numbers") && config["numbers"].is_array()) {
      for (const auto& number : config["numbers"]) numbers_.push_back(number.get<double>());
    }
    if (numbers_.size() != Pipeline::kNumbers) {
      MMDEPLOY_ERROR("fusegen: `numbers` in pipeline.json was changed; run `fusegen enable` again");
      mmdeploy::throw_exception(mmdeploy::eInvalidArgument);
    }
    // Without a kernel for the device it computes on the host, and the SDK moves the tensor.
    const mmdeploy::Device device = mmdeploy::operation::gContext().device();
    const auto found = fusegen_devices::cuda_kernels().find(Pipeline::tag());
    if (found != fusegen_devices::cuda_kernels().end() &&
        mmdeploy::GetPlatformName(device) == std::string("cuda")) {
      cuda_ = &found->second;
      device_ = device;
    }
  }

  mmdeploy::Result<void> Apply(mmdeploy::Value& data) override {
    auto& context = mmdeploy::operation::gContext();
    if (!data.contains("ori_img")) return failure("the input has no image at `ori_img`");
    const auto original = data["ori_img"].get<mmdeploy::Mat>();
    if (original.type() != mmdeploy::DataType::kINT8) return failure("the image is not 8-bit");
    const Pipeline pipeline = {numbers_.data()};
    fusegen_image image = image_of(original, data);
    if (image.format == kUnknownFormat) return failure(kUnknownFormatError);
    mmdeploy::Mat pixels = original;
    fusegen_shape shape = {};
    // The SDK ends the process on any error, and one detector's stray box should not do that. Its
    // own transform also makes a black picture of a box that misses the image.
    if (image.has_box && is_valid(image) && query_shape(pipeline, {&image, 1}, &shape)) {
      MMDEPLOY_ERROR("fusegen: a box is empty, not finite or off the image; it is read as black");
      pixels = black_pixel();
      image = image_of(pixels, {});
    }
    OUTCOME_TRY(auto source, mmdeploy::operation::Secure(pixels, device_, context.stream()));
    image.planes[0] = source.template data<uint8_t>();

    OUTCOME_TRY(to_result(query_shape(pipeline, {&image, 1}, &shape)));
    mmdeploy::Tensor tensor(tensor_desc(shape));
    context.Track(tensor);
    const fusegen_tensor output = {tensor.data(), static_cast<size_t>(tensor.byte_size()), 0, 0};
    if (cuda_) {
      OUTCOME_TRY(enqueue(image, output));
    } else {
      // A download from the device may still be under way.
      if (pixels.device() != device_) {
        OUTCOME_TRY(context.stream().Wait());
      }
      OUTCOME_TRY(to_result(cpu::run(pipeline, {&image, 1}, &output, nullptr)));
    }

    data["img"] = std::move(tensor);
    data["img_fields"] = mmdeploy::Value::Array{"img"};
    data["ori_shape"] = {1, original.height(), original.width(), original.channel()};
    Metadata metadata(data);
    pipeline.annotate(image, metadata);
    return mmdeploy::success();
  }

 private:
  static mmdeploy::Result<void> failure(const std::string& cause) {
    MMDEPLOY_ERROR("fusegen: {}", cause);
    return mmdeploy::Status(mmdeploy::eInvalidArgument);
  }

  static mmdeploy::Result<void> to_result(fusegen_status status) {
    if (status == FUSEGEN_OK) return mmdeploy::success();
    return failure(fusegen_status_text(status));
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

  // The SDK's boxes are x, y, width and height.
  static fusegen_image image_of(const mmdeploy::Mat& mat, const mmdeploy::Value& data) {
    fusegen_image image = {};
    image.width = mat.width();
    image.height = mat.height();
    image.format = format_named(mmdeploy::to_string(mat.pixel_format()).c_str());
    if (Pipeline::kUsesBox && data.contains("bbox") && data["bbox"].size() >= 4) {
      const auto at = [&](int i) { return double{data["bbox"][i].get<float>()}; };
      image.has_box = 1;
      image.box = {at(0), at(1), at(0) + at(2), at(1) + at(3)};
    }
    return image;
  }

  mmdeploy::TensorDesc tensor_desc(const fusegen_shape& shape) const {
    using mmdeploy::DataType;
    using mmdeploy::TensorShape;
    return {device_, std::is_same_v<Element, float> ? DataType::kFLOAT : DataType::kINT8,
            Pipeline::kLayout == Layout::kChw
                ? TensorShape{1, shape.channels, shape.height, shape.width}
                : TensorShape{1, shape.height, shape.width, shape.channels},
            ""};
  }

  mmdeploy::Result<void> enqueue(const fusegen_image& image, const fusegen_tensor& output) const {
    auto& context = mmdeploy::operation::gContext();
    fusegen_options options = {};
    options.stream = context.stream().GetNative();
    OUTCOME_TRY(to_result(cuda_->workspace(numbers_.data(), &image, &options.workspace_bytes)));
    if (options.workspace_bytes > 0) {
      const mmdeploy::Buffer workspace(device_, options.workspace_bytes);
      context.Track(workspace);  // kept until the stream has been waited for
      options.workspace = workspace.GetNative();
    }
    const fusegen_status status = cuda_->run(numbers_.data(), &image, &output, &options);
    return status == FUSEGEN_CUDA_ERROR ? failure(cuda_->last_error()) : to_result(status);
  }

  std::vector<double> numbers_;
  mmdeploy::Device device_{"cpu"};
  const fusegen_devices::Kernel* cuda_ = nullptr;
};

}  // namespace sdk
}  // namespace
}  // namespace fusegen

#endif
