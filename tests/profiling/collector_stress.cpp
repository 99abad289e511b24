// usage: collector_stress FOLDER TRACE. Many threads at once, for ThreadSanitizer to watch.

#include <cstdio>
#include <thread>
#include <vector>

#include "profiling/collector/tunebench_collector.h"
#include "tests/profiling/doubles/nvidia_double.h"

int main(int /*count*/, char** words) {
  constexpr int kThreads = 6;
  constexpr int kLaunches = 4000;
  if (tunebench_collector_start(words[1]) != 0 || tunebench_collector_attach_gpu() != 0) {
    std::puts(tunebench_collector_error());
    return 1;
  }
  tunebench_collector_begin();
  double_push("first");  // NVTX's own first call is not free of races
  double_pop();
  std::vector<std::jthread> threads;
  threads.reserve(kThreads);
  for (int thread = 0; thread < kThreads; ++thread) {
    threads.emplace_back([] {
      double_use_every_nvtx_call();
      for (int launch = 1; launch <= kLaunches; ++launch) {
        double_push("aten::mm, op_id = 1");
        double_launch("cudaLaunchKernel", "gemm", 0, 1);
        double_pop();
        if (launch % 2000 == 0) double_hand_over();
      }
    });
  }
  threads.clear();
  const std::jthread late([](const std::stop_token& stop) {
    while (!stop.stop_requested()) {
      double_push("while stopping");
      double_pop();
      std::this_thread::yield();
    }
  });
  tunebench_collector_stop();
  return tunebench_collector_export(words[1], words[2]);
}
