// Serves calls of the C interface. The source that includes this defines DEVICE and the pipelines.
#ifndef TESTS_LIBRARY_DRIVER_H_
#define TESTS_LIBRARY_DRIVER_H_

#include <string>
#include <vector>

#include "pipe.h"

#ifdef TESTS_CUDA_RUNTIME_H_
#include "fusegen/cuda/upload.h"
#endif

struct Request {
  int32_t count, threads, uses_workspace, output_offset, uses_own_pool, skew, uploads, uses_plan,
      portable;
};

struct Answer {
  int32_t status, pool_tasks, bytes_uploaded;
  fusegen_shape shape;
  fusegen_result result;
};

// Exactly `size` bytes up to the end of an allocation, after `skew` bytes that are not the
// caller's.
inline uint8_t* allocate(std::vector<Buffer>& buffers, size_t skew, size_t size) {
  uint8_t* const first = buffers.emplace_back(skew + size).as<uint8_t>() + skew;
#ifdef TESTS_CUDA_RUNTIME_H_
  const uintptr_t address = reinterpret_cast<uintptr_t>(first);
  cuda_stub::readable.emplace_back(address, address + size);
#endif
  return first;
}

// The planes hold, on arrival, the offset of each one's first row in the bytes that follow.
inline fusegen_image receive_image(std::vector<Buffer>& buffers, int skew) {
  fusegen_image image = *receive().as<fusegen_image>();
  for (const uint8_t** pointer : {&image.planes[0], &image.planes[1], &image.third_plane}) {
    const Buffer bytes = receive();
    uint8_t* const copy = allocate(buffers, image.depth ? 0 : skew, bytes.size);
    std::memcpy(copy, bytes.bytes.get(), bytes.size);
    *pointer = bytes.size ? copy + reinterpret_cast<uintptr_t>(*pointer) : nullptr;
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
  for (int i = 0; i < request.count; ++i) batch.push_back(receive_image(buffers, request.skew));
  const fusegen::Images images = {batch.data(), batch.size()};

  Answer answer = {};
  fusegen_options options = {};
  options.threads = request.threads;
  options.portable = request.portable;
  if (request.uses_own_pool) {
    options.parallel_for = run_backwards;
    options.pool = &answer.pool_tasks;
  }
  answer.status = fusegen::query_shape(pipeline, images, &answer.shape);
  if (!answer.status) fusegen::query_result(pipeline, images, nullptr, &answer.result);
  if (request.uses_workspace) {
    device::query_workspace(pipeline, images, nullptr, &options, &options.workspace_bytes);
  }
  if (request.uses_workspace)
    options.workspace = allocate(buffers, 4 * request.skew, options.workspace_bytes);

  const size_t element = sizeof(typename fusegen::StageOf<Pipeline>::Value);
  const size_t skipped = element * request.output_offset;
  const size_t bytes = answer.result.bytes;
  const Buffer output(skipped + bytes);
  std::memset(output.bytes.get(), 0xa5, output.size);
  const fusegen_tensor tensor = {output.bytes.get() + skipped, bytes, 0, 0};
  std::string kernels;
#ifdef TESTS_CUDA_RUNTIME_H_
  // Work on any other stream is never done, and a wait or an allocation fails.
  setenv("CUDA_STUB_DEFER_DEFAULT", "1", 1);
  const cudaStream_t stream = reinterpret_cast<cudaStream_t>(64);
  options.stream = stream;
  for (fusegen_image& image : batch) {
    if (!request.uploads || answer.status) break;
    const fusegen::cuda::Upload upload(pipeline, {&image, 1});
    if (upload.bytes() == SIZE_MAX) continue;
    uint8_t* const frame = allocate(buffers, 0, upload.frame_bytes());
    const int64_t before = cuda_stub_counters()->bytes_uploaded;
    if (upload.enqueue(frame, stream) ||
        cuda_stub_counters()->bytes_uploaded - before != int64_t(upload.bytes()))
      std::abort();
    answer.bytes_uploaded += upload.bytes();
    image = upload.on_device(frame);
  }
  cuda_stub::is_capturing = true;
  answer.status = device::run(pipeline, images, &tensor, &options);
  cuda_stub::is_capturing = false;
  cudaStreamSynchronize(stream);
  cuda_stub::readable.clear();
  kernels.swap(cuda_stub::machine().kernels);
#else
  // One plan for every pipeline and every call, so that a table found by the wrong key shows.
  if (request.uses_plan) options.plan = fusegen::cpu::static_plan();
  answer.status = device::run(pipeline, images, &tensor, &options);
#endif
  send(&answer, sizeof answer);
  send(tensor.data, tensor.bytes);
  send(kernels.data(), kernels.size());
}

template <class... Pipelines>
void serve_all() {
  void (*const servers[])() = {serve<Pipelines>...};
  for (;;) servers[*receive().as<int32_t>()]();
}

#endif
