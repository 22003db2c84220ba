// Applies a registered Transform, and answers with its tensor, its device and some metadata.
#include "pipe.h"

template <class T>
mmdeploy::Value list_of(const Buffer& buffer) {
  return mmdeploy::Value::Array(buffer.as<T>(), buffer.as<T>() + buffer.size / sizeof(T));
}

int main() {
  for (;;) {
    const Buffer type = receive(), device = receive(), key = receive(), numbers = receive();
    const Buffer box = receive(), size = receive(), pixels = receive();
    mmdeploy::operation::gContext() = {mmdeploy::Device(device.as<char>()), {}};
    mmdeploy::Value config, data;
    config["numbers"] = list_of<double>(numbers);
    data["bbox"] = list_of<double>(box);
    data["ori_img"] = mmdeploy::Mat{
        size.as<int>()[0],         size.as<int>()[1], size.as<mmdeploy::PixelFormat>()[2],
        mmdeploy::DataType::kINT8, pixels.as<void>(), mmdeploy::Device("cpu")};
    if (mmdeploy::transforms.at(type.as<char>())(config)->Apply(data)) return 1;

    const auto tensor = data["img"].get<mmdeploy::Tensor>();
    std::vector<double> entry;
    for (const mmdeploy::Value& item : data[key.as<char>()]) entry.push_back(item.number);
    send(tensor.data(), tensor.size);
    send(tensor.device.name.data(), tensor.device.name.size());
    send(entry.data(), entry.size() * sizeof(double));
  }
}
