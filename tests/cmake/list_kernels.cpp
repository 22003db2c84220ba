// Prints the kernels that survived linking.
#include <cstdint>
#include <cstdio>

#include "elena_registry.h"

int main() {
  for (const auto& entry : mmdeploy::elena::FuseKernel::Get().functions) {
    std::puts(entry.first.c_str());
  }
}
