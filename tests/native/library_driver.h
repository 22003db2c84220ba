// Serves calls of the C interface. The source that includes this defines DEVICE and the pipelines.
#ifndef TESTS_LIBRARY_DRIVER_H_
#define TESTS_LIBRARY_DRIVER_H_

#include <vector>

#include "pipe.h"

struct Request {
  int32_t count, threads, uses_workspace, output_offset, uses_own_pool;
};

struct Answer {
  int32_t status, launches, pool_tasks;
  fusegen_shape shape;
};

// The planes hold, on arrival, the offset of each one's first row in the bytes that follow.
inline fusegen_image receive_image(std::vector<Buffer>& buffers) {
  fusegen_image image = *receive().as<fusegen_image>();
  for (const uint8_t** pointer : {&image.planes[0], &image.planes[1], &image.third_plane}) {
    const uint8_t*& plane = *pointer;
    buffers.push_back(receive());
    const Buffer& buffer = buffers.back();
    plane = buffer.size ? buffer.as<uint8_t>() + reinterpret_cast<uintptr_t>(plane) : nullptr;
  }
  return image;
}

// The least that a caller's pool may do: one task after another, in an order of its choosing.
inline void run_backwards(void* tasks_run, int32_t count, void (*task)(void*, int32_t),
                          void* argument) {
  for (; count > 0; ++*static_cast<int32_t*>(tasks_run)) task(argument, --count);
}

template <class Pipeline>
void serve() {
  namespace device = fusegen::DEVICE;
  const Request request = *receive().as<Request>();
  const Buffer numbers = receive();
  const Pipeline pipeline = {numbers.as<double>()};
  std::vector<Buffer> buffers;
  std::vector<fusegen_image> batch;
  for (int i = 0; i < request.count; ++i) batch.push_back(receive_image(buffers));
  const fusegen::Images images = {batch.data(), batch.size()};

  Answer answer = {};
  fusegen_options options = {};
  options.threads = request.threads;
  if (request.uses_own_pool) {
    options.parallel_for = run_backwards;
    options.pool = &answer.pool_tasks;
  }
  answer.status = fusegen::query_shape(pipeline, images, &answer.shape);
  if (request.uses_workspace) {
    device::query_workspace(pipeline, images, nullptr, &options, &options.workspace_bytes);
  }
  const Buffer workspace(options.workspace_bytes);
  if (request.uses_workspace) options.workspace = workspace.bytes.get();

  const size_t element = sizeof(typename fusegen::StageOf<Pipeline>::Value);
  const size_t skipped = element * request.output_offset;
  const size_t bytes =
      element * batch.size() * answer.shape.channels * answer.shape.height * answer.shape.width;
  const Buffer output(skipped + bytes);
  const fusegen_tensor tensor = {output.bytes.get() + skipped, bytes, 0, 0};
  answer.status = device::run(pipeline, images, &tensor, &options);
#ifdef TESTS_CUDA_RUNTIME_H_
  answer.launches = std::exchange(cuda_stub_launches(), 0);
#endif
  send(&answer, sizeof answer);
  send(tensor.data, tensor.bytes);
}

template <class... Pipelines>
void serve_all() {
  void (*const servers[])() = {serve<Pipelines>...};
  for (;;) servers[*receive().as<int32_t>()]();
}

#endif
