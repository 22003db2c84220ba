// Runs the preprocessing task of a model folder in a real SDK. The arguments are plug-ins to load.
#include <dlfcn.h>

#include <string>

#include "mmdeploy/archive/json_archive.h"
#include "mmdeploy/core/mat.h"
#include "mmdeploy/core/tensor.h"
#include "mmdeploy/pipeline.h"
#include "pipe.h"

using namespace mmdeploy;
using framework::Device, framework::Mat, framework::Tensor;

Value preprocess(const char* folder, const Value& input) {
  mmdeploy_model_t model = nullptr;
  mmdeploy_context_t context = nullptr;
  mmdeploy_pipeline_t pipeline = nullptr;
  mmdeploy_value_t output = nullptr;
  Value batch = Value::Array{Value::Array{input}};
  Value result;
  if (!mmdeploy_model_create_by_path(folder, &model) &&
      !mmdeploy_context_create_by_device("cpu", 0, &context) &&
      !mmdeploy_pipeline_create_from_model(model, context, &pipeline) &&
      !mmdeploy_pipeline_apply(pipeline, reinterpret_cast<mmdeploy_value_t>(&batch), &output)) {
    result = (*reinterpret_cast<Value*>(output))[0][0];
  }
  mmdeploy_value_destroy(output);
  mmdeploy_pipeline_destroy(pipeline);
  mmdeploy_context_destroy(context);
  mmdeploy_model_destroy(model);
  return result;
}

int main(int count, char** arguments) {
  for (int i = 1; i < count; ++i) {
    if (!dlopen(arguments[i], RTLD_NOW)) return std::fputs(dlerror(), stderr), 1;
  }
  for (;;) {
    const ::Buffer folder = receive(), size = receive(), box = receive(), pixels = receive();
    const int32_t* n = size.as<int32_t>();
    Value input;
    const Mat mat(n[0], n[1], static_cast<PixelFormat>(n[2]), DataType::kINT8, pixels.as<void>(),
                  Device("cpu"));
    if (n[3]) {  // as PoseTracker passes it
      input["img"] =
          Tensor({mat.device(), mat.type(), {1, n[0], n[1], mat.channel()}, ""}, mat.buffer());
    } else {
      input["ori_img"] = mat;
    }
    for (size_t i = 0; i < box.size / sizeof(float); ++i)
      input["bbox"].push_back(box.as<float>()[i]);

    const Value result = preprocess(folder.as<char>(), input);
    const Tensor tensor = result.is_null() ? Tensor() : result["img"].get<Tensor>();
    nlohmann::json answer;
    if (!result.is_null()) {
      answer = {{"metas", to_json(result["img_metas"])},
                {"shape", tensor.shape()},
                {"dtype", tensor.data_type() == DataType::kFLOAT ? "float32" : "uint8"}};
    }
    const std::string text = answer.dump();
    send(text.data(), text.size());
    send(result.is_null() ? "" : tensor.data(), result.is_null() ? 0 : tensor.byte_size());
  }
}
