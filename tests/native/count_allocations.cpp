// Prints how often a call allocates: without a workspace, with one, and twice with a plan as well.
// Then prints how many blocks the plan holds after many sizes, and after it is destroyed.
#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <vector>

#include "first.h"

static std::atomic<int> allocations{0}, blocks{0};

void* operator new(size_t bytes) {
  ++allocations, ++blocks;
  return std::malloc(bytes);
}
void operator delete(void* memory) noexcept { --blocks, std::free(memory); }
void operator delete(void* memory, size_t) noexcept { --blocks, std::free(memory); }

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
  const fusegen_tensor output = {values.data(), values.size() * sizeof(float), shape.height,
                                 shape.width};
  fusegen_options options = {};
  options.threads = std::atoi(arguments[1]);
  if (first_workspace(images, 2, &output, &options, &options.workspace_bytes)) return 1;
  std::vector<char> workspace(options.workspace_bytes);
  const auto run = [&] {
    const int before = allocations;
    if (first_run(images, 2, &output, &options)) std::exit(1);
    return allocations - before;
  };
  std::printf("%d\n", run());
  options.workspace = workspace.data();
  std::printf("%d\n", run());

  options.threads = 1;
  const int unplanned = blocks;
  options.plan = first_plan_create();
  std::printf("%d\n", run());
  std::printf("%d\n", run());
  for (int i = 0; i < 40; ++i) --images[0].width, --images[1].width, run();
  std::printf("%d\n", blocks - unplanned);
  first_plan_destroy(options.plan);
  std::printf("%d\n", blocks - unplanned);
}
