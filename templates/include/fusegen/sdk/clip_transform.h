// A Transform for the SDK's VideoRecognizer, in place of its Lift and its FormatShape.
//
// Its input is an array with an object for each frame: `ori_img`, and the caller's `clip_len`.
#ifndef FUSEGEN_SDK_CLIP_TRANSFORM_H_
#define FUSEGEN_SDK_CLIP_TRANSFORM_H_

#include "transform.h"

namespace fusegen {
namespace {
namespace sdk {

// An export does not hold the length of a clip, so its view leaves that axis free for the caller's.
template <class Pipeline>
struct InClipsOf : Pipeline {
  double clip_len;

  OutputView view(Extent in, ItemIndex at) const {
    OutputView stored = Pipeline::view(in, at);
    if (frame_axis(stored) != 0) return stored;
    for (auto& axis : stored.axes) {
      if (axis.dim == Dim::kGroup) axis.length = 0;
      if (axis.dim == Dim::kFrame) axis.length = clip_len;
    }
    stored.row_shape[1] = clip_len;  // of channels, frames, rows and columns
    return stored;
  }

  static double frame_axis(const OutputView& stored) {
    for (const auto& axis : stored.axes) {
      if (axis.dim == Dim::kFrame) return axis.length;
    }
    return 1;
  }
};

template <class Pipeline, size_t kNumbers>
class ClipTransform : public mmdeploy::Transform {
 public:
  explicit ClipTransform(const mmdeploy::Value& config) : numbers_(numbers_in(config, kNumbers)) {}

  mmdeploy::Result<void> Apply(mmdeploy::Value& data) override {
    const mmdeploy::Value& frames = data;
    if (!frames.is_array() || frames.size() == 0 || !frames[0].contains("clip_len"))
      return failure("the input is not a list of frames with a `clip_len`");
    const InClipsOf<Pipeline> pipeline = {{numbers_.data()}, frames[0]["clip_len"].get<double>()};
    // Frames that are stacked one by one, as NCHW, have an axis of 1.
    const double length = pipeline.frame_axis(pipeline.view({1, 1}, {0, 1}));
    if (!(length >= 1) || frames.size() % static_cast<size_t>(length) != 0 ||
        (length > 1 && length != pipeline.clip_len)) {
      return failure("`clip_len` is not the model's, or the frames do not make whole clips");
    }

    auto& context = mmdeploy::operation::gContext();
    const mmdeploy::Device host("cpu");
    std::vector<mmdeploy::Mat> mats;
    std::vector<fusegen_image> images;
    bool downloads = false;
    for (const mmdeploy::Value& frame : frames) {
      if (!frame.contains("ori_img")) return failure("a frame has no `ori_img`");
      const auto mat = frame["ori_img"].get<mmdeploy::Mat>();
      OUTCOME_TRY(describe_mat(mat, &images.emplace_back()));
      OUTCOME_TRY(auto source, mmdeploy::operation::Secure(mat, host, context.stream()));
      images.back().planes[0] = mats.emplace_back(std::move(source)).template data<uint8_t>();
      downloads |= !mat.device().is_host();
    }
    if (downloads) {
      OUTCOME_TRY(context.stream().Wait());
    }

    const Images clip = {images.data(), images.size()};
    fusegen_result result = {};
    if (query_result(pipeline, clip, nullptr, &result)) {
      return failure(
          "the frames differ in size, do not suit the crop, or are not as many as the "
          "model takes");
    }
    constexpr bool kIsFloat = std::is_same_v<typename StageOf<Pipeline>::Value, float>;
    const auto type = kIsFloat ? mmdeploy::DataType::kFLOAT : mmdeploy::DataType::kINT8;
    const mmdeploy::TensorShape shape(result.shape, result.shape + result.rank);
    mmdeploy::Tensor tensor(mmdeploy::TensorDesc{host, type, shape, ""});
    context.Track(tensor);
    const fusegen_tensor output = {tensor.data(), result.bytes, 0, 0};
    fusegen_options options = {};
    options.plan = cpu::static_plan();
    OUTCOME_TRY(to_result(cpu::run(pipeline, clip, &output, &options)));
    data = mmdeploy::Value{};
    data["img"] = std::move(tensor);
    return mmdeploy::success();
  }

 private:
  std::vector<double> numbers_;
};

}  // namespace sdk
}  // namespace
}  // namespace fusegen

#endif
