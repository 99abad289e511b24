// usage: collector_bench FOLDER. Both figures include writing to the spool file.

#include <chrono>

#include <benchmark/benchmark.h>

#include "profiling/collector/spool_format.h"
#include "profiling/collector/tunebench_collector.h"
#include "tests/profiling/doubles/nvidia_double.h"

namespace {

void nvtxRange(benchmark::State& state) {
  for ([[maybe_unused]] auto _ : state) {
    double_push("aten::addmm, seq = 12, op_id = 345");
    double_pop();
  }
}

/// An iteration is 24 full buffers of launches and kernels, from their release until the last is recycled.
void decoding(benchmark::State& state) {
  constexpr int kLaunches = 24 * 16'000;
  std::uint32_t device = 0;
  for ([[maybe_unused]] auto _ : state) {
    const auto time = static_cast<std::uint64_t>(tb::collector::now());
    DoubleWork work{time, time + 1000, 0, ++device, 7, 0, 0};  // a new device, at whose name decoding waits
    double_hold(1);
    for (int launch = 0; launch < kLaunches; ++launch, ++work.correlation) {
      double_call("cudaLaunchKernel", 1, &work);
      double_kernel(
          launch % 2 == 0
              ? "_ZN2at6native29vectorized_elementwise_kernelILi4ENS0_15CUDAFunctor_addIfEESt5arrayIPcLm3EEEEviT0_T1_"
              : "sm90_xmma_gemm_bf16bf16_bf16f32_f32_tn_n_tilesize128x128x64_warpgroupsize1x1x1",
          &work);
    }
    const auto start = std::chrono::steady_clock::now();
    double_hold(0);
    tunebench_collector_begin();  // returns when all is decoded, and moves the window to the next iteration
    state.SetIterationTime(std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count());
  }
  state.SetItemsProcessed(state.iterations() * 2 * kLaunches);
}

BENCHMARK(nvtxRange)->Iterations(2'000'000);
BENCHMARK(decoding)->Iterations(5)->UseManualTime();

}  // namespace

int main(int count, char** words) {
  benchmark::Initialize(&count, words);
  if (count != 2 || tunebench_collector_start(words[1]) != 0 || tunebench_collector_attach_gpu() != 0) return 1;
  tunebench_collector_begin();
  benchmark::RunSpecifiedBenchmarks();
  tunebench_collector_stop();
  return tunebench_collector_has_nvtx() != 0 ? 0 : 1;
}
