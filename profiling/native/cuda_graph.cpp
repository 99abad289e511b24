#include "profiling/native/cuda_graph.h"

#include <memory>

#include <ATen/cuda/CUDAGraph.h>
#include <c10/cuda/CUDAGuard.h>

namespace tb::native {
namespace {

/// A CUDA graph captured through torch, whose private memory pool keeps the captured tensors' addresses reserved.
class TorchGraph : public Graph {
 public:
  TorchGraph(const std::function<void()>& body, int warmUps) {
    c10::cuda::device_synchronize();  // the inputs were written on another stream
    const c10::cuda::CUDAStreamGuard onSideStream(c10::cuda::getStreamFromPool());
    for (int step = 0; step < warmUps; ++step) body();
    c10::cuda::device_synchronize();
    graph_.capture_begin();
    try {
      body();
    } catch (...) {
      abandonCapture();
      throw;
    }
    graph_.capture_end();
  }

  void replay() override { graph_.replay(); }

 private:
  void abandonCapture() {
    try {
      graph_.capture_end();
    } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): it only repeats that the capture is broken
    }
  }

  at::cuda::CUDAGraph graph_;
};

}  // namespace

Graph* tunebench_capture_graph(const std::function<void()>& body, int warmUps) {
  return std::make_unique<TorchGraph>(body, warmUps).release();
}

}  // namespace tb::native
