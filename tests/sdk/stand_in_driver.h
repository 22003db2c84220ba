// Applies a registered Transform, and answers with its tensor, its device, some metadata and CUDA's
// counters.
#include <cuda_runtime.h>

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
    // Height, width, and a Mat's format or else minus a Tensor's channels.
    const int* n = size.as<int>();
    const mmdeploy::Device host("cpu");
    if (n[2] >= 0) {
      data["ori_img"] = mmdeploy::Mat{n[0],
                                      n[1],
                                      static_cast<mmdeploy::PixelFormat>(n[2]),
                                      mmdeploy::DataType::kINT8,
                                      pixels.as<void>(),
                                      host};
    } else {
      const mmdeploy::Tensor loaded({host, mmdeploy::DataType::kINT8, {1, n[0], n[1], -n[2]}, ""});
      std::memcpy(loaded.data(), pixels.as<void>(), pixels.size);
      data["img"] = loaded;
    }
    if (mmdeploy::transforms.at(type.as<char>())(config)->Apply(data)) return 1;

    const auto tensor = data["img"].get<mmdeploy::Tensor>();
    std::vector<double> entry;
    for (const mmdeploy::Value& item : data[key.as<char>()]) entry.push_back(item.number);
    send(tensor.data(), tensor.size);
    send(tensor.desc.device.name.data(), tensor.desc.device.name.size());
    send(entry.data(), entry.size() * sizeof(double));
    const cuda_stub::Counters counters = std::exchange(*cuda_stub_counters(), {});
    send(&counters, sizeof counters);
  }
}
