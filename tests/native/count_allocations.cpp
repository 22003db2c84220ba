// Prints how often a call allocates: without a workspace, and then with one.
#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <vector>

#include "first.h"

static std::atomic<int> allocations{0};

void* operator new(size_t bytes) {
  ++allocations;
  return std::malloc(bytes);
}
void operator delete(void* memory) noexcept { std::free(memory); }
void operator delete(void* memory, size_t) noexcept { std::free(memory); }

int main(int, char** arguments) {
  const std::vector<uint8_t> pixels(3 * 900 * 700);
  fusegen_image images[2] = {};
  for (int i = 0; i < 2; ++i) {
    images[i].planes[0] = pixels.data();
    images[i].width = 300 + 600 * i;
    images[i].height = 700;
  }
  fusegen_shape shape;
  if (first_shape(images, 2, &shape)) return 1;
  std::vector<float> values(size_t{2} * shape.channels * shape.height * shape.width);
  const fusegen_tensor output = {values.data(), values.size() * sizeof(float), 0, 0};
  fusegen_options options = {};
  options.threads = std::atoi(arguments[1]);
  if (first_workspace(images, 2, &output, &options, &options.workspace_bytes)) return 1;
  std::vector<char> workspace(options.workspace_bytes);
  for (char* given : {static_cast<char*>(nullptr), workspace.data()}) {
    options.workspace = given;
    options.workspace_bytes = given ? workspace.size() : 0;
    allocations = 0;
    if (first_run(images, 2, &output, &options)) return 1;
    std::printf("%d\n", allocations.load());
  }
}
