// Times work on a GPU: captures repeated calls in a CUDA graph, and replays that between events.
#ifndef FUSEGEN_HARNESS_GRAPH_H_
#define FUSEGEN_HARNESS_GRAPH_H_

#include <cuda_runtime.h>

#include <memory>
#include <type_traits>
#include <vector>

namespace harness {

// Thrown by `check`.
struct CudaFailure {
  cudaError_t error;
};

inline void check(cudaError_t error) {
  if (error != cudaSuccess) throw CudaFailure{error};
}

template <class Handle>
using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, cudaError_t (*)(Handle)>;

inline Owned<cudaStream_t> new_stream() {
  cudaStream_t stream = nullptr;
  check(cudaStreamCreate(&stream));
  return {stream, cudaStreamDestroy};
}

inline Owned<cudaEvent_t> recorded_event(cudaStream_t stream, unsigned flags) {
  cudaEvent_t event = nullptr;
  check(cudaEventCreateWithFlags(&event, flags));
  Owned<cudaEvent_t> owned(event, cudaEventDestroy);
  check(cudaEventRecord(event, stream));
  return owned;
}

template <class Enqueue>
Owned<cudaGraphExec_t> capture(cudaStream_t stream, int calls, Enqueue& enqueue) {
  check(cudaStreamBeginCapture(stream, cudaStreamCaptureModeThreadLocal));
  for (int i = 0; i < calls; ++i) enqueue(stream);
  cudaGraph_t graph = nullptr;
  check(cudaStreamEndCapture(stream, &graph));
  const Owned<cudaGraph_t> owned(graph, cudaGraphDestroy);
  cudaGraphExec_t executable = nullptr;
  check(cudaGraphInstantiateWithFlags(&executable, graph, 0));
  return {executable, cudaGraphExecDestroy};
}

// Returns the seconds that one `enqueue(stream)` takes, in each of `samples` replays of `calls`.
template <class Enqueue>
std::vector<double> time_graph(int calls, int samples, Enqueue enqueue) {
  const auto stream = new_stream();
  // Whatever a first call allocates or loads must not fall in the capture.
  enqueue(stream.get());
  check(cudaStreamSynchronize(stream.get()));
  const auto graph = capture(stream.get(), calls, enqueue);
  check(cudaGraphLaunch(graph.get(), stream.get()));  // the warm-up, which is no sample

  std::vector<Owned<cudaEvent_t>> events;
  events.push_back(recorded_event(stream.get(), 0));
  for (int i = 0; i < samples; ++i) {
    check(cudaGraphLaunch(graph.get(), stream.get()));
    events.push_back(recorded_event(stream.get(), 0));
  }
  check(cudaStreamSynchronize(stream.get()));

  std::vector<double> seconds;
  for (int i = 0; i < samples; ++i) {
    float milliseconds = 0;
    check(cudaEventElapsedTime(&milliseconds, events[i].get(), events[i + 1].get()));
    seconds.push_back(milliseconds * 1e-3 / calls);
  }
  return seconds;
}

}  // namespace harness

#endif
