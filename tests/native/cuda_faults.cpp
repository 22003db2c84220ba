// Small CUDA programs, each right or with one deliberate fault. Usage: cuda_faults NAME [fault].
// Exits with 0 if the result is right and 1 if it is wrong; prints CUDA's error, if there is one.
#include <cuda_runtime.h>

#include <numeric>
#include <string>

namespace {

constexpr int kCount = 64;
bool is_faulty;

struct Step {
  enum : int { kThreads = kCount };
  void (*body)(int* values, int thread);
  int* values;
};

template <class Parameters>
struct Kernel {
  void (*function)(Parameters);
};

void check(cudaError_t error) {
  if (error == cudaSuccess) return;
  std::fprintf(stderr, "%s\n", cudaGetErrorString(error));
  std::exit(3);
}

void launch(Step step, cudaStream_t stream = nullptr, dim3 grid = 1, dim3 block = kCount,
            size_t shared = kCount * sizeof(int)) {
  void* arguments[] = {&step};
  const Kernel<Step> kernel = {[](Step given) { given.body(given.values, threadIdx.x); }};
  check(cudaLaunchKernel(kernel, grid, block, arguments, shared, stream));
}

int* shared() { return reinterpret_cast<int*>(fusegen_shared_memory); }

cudaStream_t new_stream() {
  cudaStream_t stream;
  check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
  return stream;
}

void zero(int* values, int i) { values[i] = 0; }
void add_index(int* values, int i) { values[i] += i; }
void count(int* values, int i) { values[i] = i; }

// Each leaves 0, 1, 2 and so on in `v`.
void order(cudaStream_t earlier, cudaStream_t later) {
  cudaEvent_t event;
  check(cudaEventCreateWithFlags(&event, cudaEventDisableTiming));
  check(cudaEventRecord(event, earlier));
  check(cudaStreamWaitEvent(later, event, 0));
  check(cudaEventDestroy(event));
}

void capture_with_a_fork(int* values, bool skips_fork, bool skips_join) {
  const cudaStream_t stream = new_stream(), side = new_stream();
  cudaGraph_t graph;
  check(cudaStreamBeginCapture(stream, cudaStreamCaptureModeThreadLocal));
  if (!skips_fork) order(stream, side);
  launch({count, values}, side);
  if (!skips_join) order(side, stream);
  check(cudaStreamEndCapture(stream, &graph));
  check(cudaGraphLaunch(graph, nullptr));
  check(cudaGraphDestroy(graph));
}

const std::map<std::string, void (*)(int* v)> programs = {
    {"barrier",
     [](int* v) {
       // In the order of the threads' numbers, this would be right without the barrier.
       const auto body = [](int* values, int i) {
         shared()[i] = i + 1;
         if (!is_faulty) __syncthreads();
         values[i] = i ? shared()[i - 1] : 0;
       };
       launch({body, v});
     }},
    {"early_return",
     [](int* v) {
       const auto body = [](int* values, int i) {
         values[i] = i;
         if (is_faulty && i > 40) return;
         __syncthreads();
       };
       launch({body, v});
     }},
    {"divergent_barriers",
     [](int* v) {
       const auto body = [](int* values, int i) {
         values[i] = i;
         if (is_faulty && i % 2) return __syncthreads();
         __syncthreads();
       };
       launch({body, v});
     }},
    {"garbage",
     [](int* v) {
       const auto body = [](int* values, int i) {
         if (!is_faulty) shared()[i] = 0;
         values[i] = shared()[i] + i;
       };
       launch({body, v});
     }},
    {"shared_overrun",
     [](int* v) {
       launch({[](int* values, int i) { values[i] = shared()[i + is_faulty] = i; }, v});
     }},
    {"shared_limit", [](int* v) { launch({count, v}, nullptr, 1, kCount, 49152 + is_faulty); }},
    {"launch_bounds", [](int* v) { launch({count, v}, nullptr, 1, dim3(kCount, 1 + is_faulty)); }},
    {"grid_limit", [](int* v) { launch({count, v}, nullptr, dim3(1, is_faulty ? 65536 : 2)); }},
    {"misaligned_load",
     [](int* v) {
       const auto body = [](int* values, int i) {
         __ldg(reinterpret_cast<int4*>(values + is_faulty));
         values[i] = i;
       };
       launch({body, v});
     }},
    {"misaligned_store",
     [](int* v) {
       struct alignas(8) Pair {
         int value[2];
       };
       const auto body = [](int* values, int i) {
         if (i % 2 == is_faulty && i < kCount - 1) {
           const Pair pair = {{i, i + 1}};
           *reinterpret_cast<Pair*>(values + i) = pair;
         }
       };
       launch({body, v});
     }},
    {"load_after",
     [](int* v) {
       launch({count, v});
       launch({[](int* values, int i) { shared()[i] = values[i + is_faulty]; }, v});
     }},
    {"load_before",
     [](int* v) {
       const uintptr_t start = reinterpret_cast<uintptr_t>(v);
       cuda_stub::readable = {{start + is_faulty, start + 8}};
       launch({count, v});
       launch({[](int* values, int) { __ldg(values); }, v});
     }},
    {"wrong_stream",
     [](int* v) {
       const cudaStream_t stream = new_stream();
       launch({zero, v}, stream);
       launch({add_index, v}, is_faulty ? nullptr : stream);
       check(cudaStreamSynchronize(stream));
     }},
    {"missing_event",
     [](int* v) {
       const cudaStream_t first = new_stream(), second = new_stream();
       cudaEvent_t event;
       check(cudaEventCreateWithFlags(&event, cudaEventDisableTiming));
       launch({zero, v}, first);
       check(cudaEventRecord(event, first));
       if (!is_faulty) check(cudaStreamWaitEvent(second, event, 0));
       check(cudaEventDestroy(event));
       launch({add_index, v}, second);
       check(cudaStreamSynchronize(second));
     }},
    {"missing_synchronize",
     [](int* v) {
       setenv("CUDA_STUB_DEFER_DEFAULT", "1", 1);
       launch({count, v});
       if (!is_faulty) check(cudaStreamSynchronize(nullptr));
     }},
    {"destroyed_stream",
     [](int* v) {
       const cudaStream_t stream = new_stream();
       launch({count, v}, stream);
       if (is_faulty) check(cudaStreamDestroy(stream));
       check(cudaStreamSynchronize(stream));
     }},
    {"other_devices_memory",
     [](int* v) {
       check(cudaSetDevice(is_faulty));
       launch({count, v});
     }},
    {"other_devices_stream",
     [](int* v) {
       check(cudaSetDevice(is_faulty));
       const cudaStream_t stream = new_stream();
       check(cudaSetDevice(0));
       launch({count, v}, stream);
       check(cudaStreamSynchronize(stream));
     }},
    {"wait_in_capture",
     [](int* v) {
       const cudaStream_t stream = new_stream();
       cudaGraph_t graph;
       check(cudaStreamBeginCapture(stream, cudaStreamCaptureModeThreadLocal));
       launch({count, v}, stream);
       if (is_faulty) check(cudaStreamSynchronize(stream));
       check(cudaStreamEndCapture(stream, &graph));
       check(cudaGraphLaunch(graph, nullptr));
       check(cudaGraphDestroy(graph));
     }},
    {"handle_as_identity",
     [](int* v) {
       const cudaStream_t first = new_stream();
       launch({zero, v}, first);
       check(cudaStreamDestroy(first));
       const cudaStream_t second = new_stream();
       if (!is_faulty || second != first) check(cudaDeviceSynchronize());
       launch({add_index, v}, second);
       check(cudaStreamSynchronize(second));
     }},
    {"graphs_share_memory",
     [](int* v) {
       const cudaStream_t first = new_stream(), second = is_faulty ? new_stream() : first;
       for (const cudaStream_t stream : {first, second}) {
         cudaGraph_t graph;
         check(cudaStreamBeginCapture(stream, cudaStreamCaptureModeThreadLocal));
         launch({zero, v}, stream);
         launch({add_index, v}, stream);
         check(cudaStreamEndCapture(stream, &graph));
         check(cudaGraphLaunch(graph, stream));
         check(cudaGraphDestroy(graph));
       }
       check(cudaDeviceSynchronize());
     }},
    {"outside_event_in_capture", [](int* v) { capture_with_a_fork(v, is_faulty, false); }},
    {"unjoined_capture", [](int* v) { capture_with_a_fork(v, false, is_faulty); }},
    {"pageable_memory_reused",
     [](int* v) {
       const cudaStream_t stream = new_stream();
       std::vector<int> host(kCount);
       std::iota(host.begin(), host.end(), 0);
       check(cudaMemcpyAsync(v, host.data(), kCount * sizeof *v, cudaMemcpyHostToDevice, stream));
       if (!is_faulty) check(cudaStreamSynchronize(stream));
       host[1] = 0;
       check(cudaStreamSynchronize(stream));
     }},
};

}  // namespace

int main(int arguments, char** argument) {
  is_faulty = arguments > 2;
  static void* memory;
  check(cudaMalloc(&memory, kCount * sizeof(int)));
  programs.at(argument[1])(static_cast<int*>(memory));
  int wanted[kCount];
  std::iota(wanted, wanted + kCount, 0);
  if (std::memcmp(memory, wanted, sizeof wanted) == 0) return 0;
  std::fprintf(stderr, "wrong result\n");
  return 1;
}
