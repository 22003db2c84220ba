// Calls each kernel that is named on the command line as the SDK does, with distinct arguments.
#include <cstdint>

#include "elena_registry.h"

int main(int count, char** arguments) {
  for (int i = 1; i + 1 < count; i += 2) {
    const auto kernel = mmdeploy::elena::FuseKernel::Get().GetFunc(arguments[i]);
    const char* interpolation = arguments[i + 1];
    const bool resizes = *interpolation;
    uint8_t pixel = 42;
    float output = 0;
    if (!kernel) return 1;
    kernel(nullptr, &pixel, 1, 2, "GRAYSCALE", resizes ? 3 : 0, resizes ? 4 : 0, interpolation, 5,
           6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21, &output, 22, 23);
    if (output != pixel) return 2;
  }
}
