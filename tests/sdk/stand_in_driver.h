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
    if (std::string(key.as<char>()) == "clip") {
      // The box is a count of frames, which lie one below the other, and the `clip_len`.
      const int count = static_cast<int>(box.as<double>()[0]), height = n[0] / count;
      for (int i = 0; i < count; ++i) {
        mmdeploy::Value& frame = data.items.emplace_back();
        frame["clip_len"] = box.as<double>()[1];
        frame["ori_img"] = mmdeploy::Mat{height,
                                         n[1],
                                         mmdeploy::PixelFormat::kBGR,
                                         mmdeploy::DataType::kINT8,
                                         pixels.as<char>() + i * height * n[1] * 3,
                                         host};
      }
    } else if (n[2] >= 0) {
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
    entry.reserve(1);  // `send` takes no null pointer
    for (const mmdeploy::Value& item : data[key.as<char>()]) entry.push_back(item.number);
    send(tensor.data(), tensor.size);
    send(tensor.desc.device.name.data(), tensor.desc.device.name.size());
    send(entry.data(), entry.size() * sizeof(double));
    const cuda_stub::Counters counters = std::exchange(*cuda_stub_counters(), {});
    send(&counters, sizeof counters);
  }
}
