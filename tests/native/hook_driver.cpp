// Calls registered kernels through the SDK's 28 arguments.
#include <cstdint>

#include "elena_registry.h"
#include "pipe.h"

int main() {
  for (;;) {
    const Buffer name = receive(), format = receive(), interpolation = receive();
    const Buffer integers = receive(), floats = receive(), image = receive();
    const int32_t* n = integers.as<int32_t>();
    const float* x = floats.as<float>();
    const Buffer output(n[16] * sizeof(float));
    mmdeploy::elena::FuseKernel::Get().GetFunc(name.as<char>())(
        nullptr, image.as<uint8_t>(), n[0], n[1], format.as<char>(), n[2], n[3],
        interpolation.as<char>(), n[4], n[5], n[6], n[7], x[0], x[1], x[2], x[3], x[4], x[5], n[8],
        n[9], n[10], n[11], n[12], n[13], x[6], output.as<float>(), n[14], n[15]);
    send(output.bytes.get(), output.size);
  }
}
