#include <rapidcheck.h>

#include "core/base/text.h"
#include "core/settings/schema/field_values.h"
#include "core/trace/analysis/diff_tables.h"
#include "core/trace/analysis/findings/taken_advice.h"
#include "core/trace/analysis/findings/trace_findings.h"
#include "core/trace/analysis/slice_facts.h"
#include "core/trace/store/classify.h"
#include "tests/support/trace_text.h"

namespace tb {
namespace {

const Total& totalOf(const std::vector<Total>& totals, std::string_view name) {
  return totals.at(static_cast<std::size_t>(std::ranges::find(totals, name, &Total::shortName) - totals.begin()));
}

std::string step(int number, int start, int length) {
  return slice("user_annotation", "ProfilerStep#" + std::to_string(number), start, length);
}

/// Each kernel starts as soon as it is launched.
std::string kernels(const std::string& name, int first, int count, int pitch, int length) {
  std::string events;
  for (int start = first; start < first + count * pitch; start += pitch)
    events += launched(name, start, start + 1, length);
  return events;
}

std::string bottleneckOf(const std::string& events) {
  return summarize(traceOf(step(1, 0, 10'000) + events)).bottleneck.code;
}

TraceDiff diffOfSteps(const std::string& before, const std::string& after) {
  const auto summaryOf = [](const Trace& trace) { return summarize(trace, Scope::allSteps(trace)); };
  return diffOf(summaryOf(traceOf(before)), summaryOf(traceOf(after)));
}

}  // namespace

class AnalysisTest : public QObject {
  Q_OBJECT

 private slots:
  void namesAreShortAndClassed() {
    using enum SliceKind;
    CHECK_TEXT(
        shortName(Kernel,
                  "void at::native::elementwise_kernel<4, at::native::CUDAFunctor_add<float>>(int, Array<char*, 3>)"),
        "elementwise_kernel<CUDAFunctor_add>");
    CHECK_TEXT(shortName(Kernel, "std::enable_if<((8)>(0))&&a::b, void>::type ops::norm<half, 8>(half*)"), "norm");
    CHECK_TEXT(shortName(Kernel, "_ZN3ops5scaleEPf"), "scale");
    CHECK_TEXT(shortName(Kernel, "Cijk_Alik_Bljk_BBS_MT32x32x256_MI16x16x1_SN"), "Cijk_Alik_Bljk_BBS_MT32x32x256");
    CHECK_TEXT(shortName(Python, "models/gpt.py(88): forward"), "forward · gpt.py:88");
    QVERIFY(classify(Kernel, "ampere_sgemm_128x64_nn") == WorkClass::Matmul);
    QVERIFY(classify(Kernel, "void fbgemm_gpu::permute_kernel<int>(int)") == WorkClass::Movement);
    QVERIFY(classify(Kernel, "triton_poi_fused_addmm_gelu_2") == WorkClass::Fused);
    QVERIFY(classify(Operator, "aten::_fused_sdp_choice") == WorkClass::Other);
    QVERIFY(classify(Operator, "aten::upsample_bilinear2d") == WorkClass::Other);
  }

  void aKernelHasItsOperatorsClass() {
    const auto classUnder = [](const std::string& around, const std::string& operation, const std::string& kernel) {
      const Trace trace = traceOf(slice("user_annotation", around, 1, 30) + slice("cpu_op", operation, 2, 10) +
                                  launched(kernel, 3, 20, 5) + launched(kernel, 40, 50, 1));
      return std::string(nameOf(trace.labelOf(named(trace, kernel)).work));
    };
    CHECK_TEXT(classUnder("forward", "aten::cudnn_convolution", "sgemm"), "convolution");
    CHECK_TEXT(classUnder("forward", "aten::copy_", "elementwise_kernel"), "data movement");
    CHECK_TEXT(classUnder("forward", "aten::native_layer_norm", "elementwise_kernel"), "norm");
    CHECK_TEXT(classUnder("forward", "aten::mul_", "k"), "elementwise");
    CHECK_TEXT(classUnder("forward", "mylib::attention_layer", "sgemm"), "matmul");
    CHECK_TEXT(classUnder("forward", "mylib::attention_layer", "k"), "attention");
    CHECK_TEXT(classUnder("Optimizer.step#Adam.step", "aten::mul_", "k"), "optimizer");
    CHECK_TEXT(classUnder("Optimizer.step#Muon.step", "aten::mm", "k"), "matmul");

    const TraceSummary both = summarize(traceOf(slice("cpu_op", "aten::convolution", 1, 5) +
                                                launched("sgemm", 2, 10, 7) + launched("sgemm", 20, 30, 3)));
    QVERIFY(both.kernels.size() == 1 && both.kernels[0].count == 2);
    QVERIFY(totalOf(both.classes, "convolution").total == 7000 && totalOf(both.classes, "matmul").total == 3000);
  }

  void adviceFitsTheDeviceAndTheFramework() {
    const auto settingFor = [](const std::string& events) { return summarize(traceOf(events)).bottleneck.setting; };
    const std::string torch = step(1, 0, 10'000);
    CHECK_TEXT(settingFor(torch + kernels("ampere_sgemm_64x64", 0, 10, 1000, 990)), "precision.autocast: bfloat16");
    CHECK_TEXT(settingFor(torch + kernels("volta_sgemm_64x64", 0, 10, 1000, 990)), "precision.autocast: float16");
    CHECK_TEXT(settingFor(kernels("ampere_sgemm_64x64", 0, 10, 1000, 990)), "");
    CHECK_TEXT(settingFor(torch + kernels("triton_tem_fused_mm_0", 0, 10, 1000, 990)), "");
    CHECK_TEXT(settingFor(torch + kernels("cudnn_generated_sdpa", 0, 10, 1000, 990)), "");
  }

  void selfTimeLeavesOutNestedOperatorsEvenBeyondTheRange() {
    const Trace trace =
        traceOf(slice("cpu_op", "inner", 1, 3) + slice("cpu_op", "outer", 0, 10) + slice("cpu_op", "inner", 6, 1));
    const auto all = totalsByName(trace, SliceKind::Operator, Scope::whole(trace));
    QVERIFY(all[0].name == "outer" && all[0].self == 6000 && all[0].total == 10'000 && all[1].count == 2);
    const auto early = totalsByName(trace, SliceKind::Operator, Scope::range({0, 5000}));
    QVERIFY(early[0].self == 6000 && early[1].count == 1);
  }

  void theBackwardPassBelongsToTheModuleOfTheForwardPass() {
    const std::string node = R"("Sequence number": 4)";
    const std::string link = R"("correlation": 99)";
    const Trace trace = traceOf(
        slice("user_annotation", "nn.Module: block", 0, 30) + slice("user_annotation", "nn.Module: block.fc", 1, 20) +
        slice("python_function", "gpt.py(88): forward", 1, 19) +
        slice("python_function", "torch/nn/linear.py(1): forward", 2, 17) + slice("cpu_op", "aten::linear", 3, 15) +
        slice("cpu_op", "aten::mm", 4, 10, node + ", \"Input Dims\": [\n [2,\n 3]\n]") + launched("gemm", 5, 8, 7) +
        slice("cpu_op", "autograd::engine::evaluate_function: MmBackward0", 50, 10, node, 8) +
        slice("cuda_runtime", "cudaLaunchKernel", 52, 1, link, 8) + slice("kernel", "gemm_backward", 55, 20, link));
    const TraceSummary summary = summarize(trace);
    QCOMPARE(totalOf(summary.modules, "block.fc").gpuSelf, 27'000);
    QVERIFY(totalOf(summary.modules, "block").gpuTotal == 27'000 && totalOf(summary.modules, "block").gpuSelf == 0);
    QVERIFY(totalOf(summary.operators, "aten::linear").gpuTotal == 7000 &&
            totalOf(summary.operators, "aten::mm").gpuSelf == 7000);
    Words facts;
    for (const char* kernel : {"gemm", "gemm_backward"}) {
      for (const SliceFact& fact : factsAbout(trace, named(trace, kernel)))
        facts.push_back(fact.name + ": " + fact.value);
    }
    QCOMPARE(std::ranges::count(facts, "Source: gpt.py(88): forward"), 2);
    QVERIFY(contains(facts, "Shapes: [[2, 3]]") && contains(facts, "Forward: aten::mm") &&
            contains(facts, "Launch: cudaLaunchKernel, 2.00 µs earlier"));
  }

  void aStepHasTheWorkThatItLaunchedHoweverLateThatRuns() {
    const Trace trace =
        traceOf(step(1, 0, 10) + step(2, 10, 10) + launched("first", 1, 5, 20) + launched("second", 11, 25, 30));
    const TraceSummary first = summarize(trace, Scope::step(trace, 0));
    const TraceSummary second = summarize(trace, Scope::step(trace, 1));
    QVERIFY(first.kernels.size() == 1 && first.kernels[0].name == "first");
    QVERIFY(first.typical.split.total() == 25'000 && first.typical.split.idle == 5000);
    QVERIFY(second.typical.split.total() == 30'000 && second.typical.split.idle == 0);
  }

  void gpuTimesAgreeWithCountingEachMicrosecond() {
    using Activity = std::tuple<std::uint8_t, std::uint8_t, std::uint8_t>;
    QVERIFY(rc::check([](const std::vector<Activity>& activities, std::uint8_t from, std::uint8_t length) {
      constexpr int kCompute = 1, kCommunication = 2, kCopy = 4;
      std::string events = slice("cpu_op", "origin", 0, 600) + slice("kernel", "late", 599, 1);
      std::vector<int> running(600);
      for (const auto& [start, size, choice] : activities) {
        const int role = 1 << (choice % 3);
        const int time = 1 + size % 40;
        events += slice(role == kCopy ? "gpu_memcpy" : "kernel", role == kCommunication ? "ncclKernel" : "k", start,
                        time, "", choice % 4);
        for (int at = start; at < start + time; ++at) running[static_cast<std::size_t>(at)] |= role;
      }
      const auto timeWhile = [&](auto condition) {
        return Nanoseconds{1000} * std::count_if(&running[from], &running[from] + length, condition);
      };
      const GpuTime time =
          deviceTimes(traceOf(events), Scope::range({from * Nanoseconds{1000}, (from + length) * Nanoseconds{1000}}))
              .at(0)
              .time;
      RC_ASSERT(time.compute == timeWhile([](int roles) { return roles & kCompute; }));
      RC_ASSERT(time.communication == timeWhile([](int roles) { return roles & kCommunication; }));
      RC_ASSERT(time.exposedCommunication == timeWhile([](int roles) { return (roles & ~kCopy) == kCommunication; }));
      RC_ASSERT(time.copy == timeWhile([](int roles) { return roles & kCopy; }));
      RC_ASSERT(time.exposedCopy == timeWhile([](int roles) { return roles == kCopy; }));
      RC_ASSERT(time.idle.total() == timeWhile([](int roles) { return roles == 0; }));
    }));
  }

  void aWaitCountsOnceUnderTheOperatorThatTheUserCalled() {
    const TraceSummary summary = summarize(
        traceOf(slice("cpu_op", "aten::item", 0, 20) + slice("cpu_op", "aten::_local_scalar_dense", 1, 18) +
                slice("cuda_runtime", "cudaStreamSynchronize", 2, 15) +
                slice("cuda_driver", "cuStreamSynchronize", 3, 13) + slice("cuda_runtime", "cudaMemcpyAsync", 30, 1)));
    QCOMPARE(summary.syncs.size(), 1U);
    QVERIFY(summary.syncs[0].operation == "aten::item" && summary.syncs[0].total == 15'000);
  }

  void eachBottleneckIsToldFromTheOthers() {
    const std::string late = launched("gemm", 9000, 9001, 900);
    CHECK_TEXT(bottleneckOf(kernels("add", 0, 100, 100, 20)), "launch_bound");
    CHECK_TEXT(bottleneckOf(kernels("gemm", 0, 100, 100, 95)), "compute_bound");
    CHECK_TEXT(bottleneckOf(kernels("ncclKernel_AllReduce", 0, 10, 1000, 900)), "communication_bound");
    CHECK_TEXT(bottleneckOf(launched("add", 0, 1, 1) + slice("gpu_memcpy", "Memcpy HtoD", 2, 8990) + late),
               "copy_bound");
    CHECK_TEXT(bottleneckOf(late), "host_bound");
    CHECK_TEXT(bottleneckOf(slice("user_annotation", "enumerate(DataLoader)#_Iter.__next__", 1, 8000) + late),
               "input_bound");
    CHECK_TEXT(bottleneckOf(slice("cuda_runtime", "cudaMalloc", 1, 8000) + late), "allocation_bound");
    CHECK_TEXT(bottleneckOf(slice("user_annotation", "_compile.compile_inner (dynamo_timed)", 1, 8000) + late),
               "compile_bound");
    CHECK_TEXT(bottleneckOf(launched("gemm", 1, 2, 10) + launched("gemm", 3, 9000, 900)), "dependency_bound");
    std::string syncing = kernels("add", 0, 20, 500, 200);
    for (int start = 0; start < 10'000; start += 500)
      syncing += slice("cpu_op", "aten::item", start + 10, 200) +
                 slice("cuda_runtime", "cudaStreamSynchronize", start + 11, 195);
    CHECK_TEXT(bottleneckOf(syncing), "sync_bound");
    CHECK_TEXT(bottleneckOf(slice("cpu_op", "aten::add", 1, 2000)), "overhead_bound");
    CHECK_TEXT(bottleneckOf(slice("cpu_op", "aten::mm", 1, 9000)), "compute_bound");
    const Trace loading =
        traceOf(step(1, 0, 10'000) + slice("user_annotation", "enumerate(DataLoader)#_Iter.__next__", 1, 7000) +
                slice("cpu_op", "aten::stack", 10, 1000) + slice("cpu_op", "aten::mm", 7500, 2000));
    const TraceSummary ofLoading = summarize(loading);
    CHECK_TEXT(ofLoading.bottleneck.sentence, "Input-bound: the DataLoader takes 60% of the step; try more workers.");
    CHECK_TEXT(findingsOf(loading, ofLoading).front().code, "data_loading");
    CHECK_TEXT(bottleneckOf(""), "unknown");
    CHECK_TEXT(bottleneckOf(slice("kernel", "gemm", 1, 5) + slice("kernel", "gemm", 20'000, 5)), "unknown");
    CHECK_TEXT(summarize(traceOf(step(1, 0, 10'000) + kernels("add", 0, 100, 100, 39))).bottleneck.sentence,
               "Launch-bound: the GPU idles 61% of the step waiting for the host; try CUDA graphs (compile.mode: "
               "reduce-overhead).");
  }

  void whatIsCompiledIsNotToldToCompile() {
    const auto settingFor = [](const std::string& events) {
      return summarize(traceOf(step(1, 0, 10'000) + events)).bottleneck.setting;
    };
    for (const int length : {2000, 9000}) {
      const std::string work = slice("cpu_op", "aten::add", 2, length);
      CHECK_TEXT(settingFor(work), "compile.enabled: true");
      QVERIFY(settingFor(slice("cpu_op", "Torch-Compiled Region: 0/0", 1, length + 2) + work) !=
              "compile.enabled: true");
    }
  }

  void adviceThatACandidateHasTakenIsDropped() {
    const Trace trace = traceOf(step(1, 0, 10'000) + kernels("add", 0, 100, 100, 39));
    const TraceSummary summary = summarize(trace);
    Settings settings;
    Table findings = findingTable(trace, summary);
    dropTakenAdvice(findings, settings);
    CHECK_TEXT(cellOf(findings, 0, "setting").text, "compile.mode: reduce-overhead");
    settings.set(keys::compile::mode, "reduce-overhead");
    dropTakenAdvice(findings, settings);
    CHECK_TEXT(cellOf(findings, 0, "message").text + cellOf(findings, 0, "setting").text,
               "The GPU idles 6.10 ms a step in short gaps between kernels.");
    QVERIFY(sentenceFor(summary.bottleneck, settings).ends_with("waiting for the host."));
  }

  void aDiffIsPerStepAndMakesSenseOfFusion() {
    std::string eager;
    for (const int start : {0, 1000})
      eager += step(start, start, 1000) + kernels("gemm", start, 1, 1, 200) + kernels("add", start + 300, 30, 20, 10);
    const TraceDiff diff = diffOfSteps(eager, step(1, 0, 400) + kernels("gemm", 0, 1, 1, 200) +
                                                  kernels("triton_poi_fused_add_0", 210, 1, 1, 60) +
                                                  kernels("triton_poi_fused_add_1", 280, 1, 1, 40));
    CHECK_TEXT(diff.sentence,
               "A traced step is 600 µs shorter (1.00 ms → 400 µs): GPU idle −400 µs (31 → 3 launches), fused and "
               "unfused kernels −200 µs (30 → 2 calls).");
    const Table table = diffTable("kernels", diff);
    CHECK_TEXT(toCsv(table),
               "name,class,status,count_before,count_after,before_us,after_us,change_us\r\n"
               "add,other,Gone,30,0,300,0,-300\r\ntriton_poi_fused_add,fused,New,0,2,0,100,100\r\ngemm,matmul,,1,1,200,"
               "200,0\r\n");
    QCOMPARE(diffTable("classes", diff).totals->cells.back().number, -600'000.0);
  }

  void aDiffOfCpuRunsGoesByOperators() {
    const TraceDiff diff = diffOfSteps(step(1, 0, 1000) + slice("cpu_op", "aten::mm", 0, 900),
                                       step(1, 0, 500) + slice("cpu_op", "aten::mm", 0, 400));
    CHECK_TEXT(diff.sentence, "A traced step is 500 µs shorter (1.00 ms → 500 µs): matmul −500 µs.");
    QCOMPARE(diff.operators.at(0).change(), -500'000.0);
  }

  void modulesThatOnlyOneTraceMarksAreNotCalledGone() {
    const std::string marked = step(1, 0, 10) + slice("user_annotation", "nn.Module: fc", 1, 5);
    QVERIFY(diffOfSteps(marked, step(1, 0, 10)).modules.empty() && diffOfSteps(marked, marked).modules.size() == 1);
  }
};

}  // namespace tb

QTEST_GUILESS_MAIN(tb::AnalysisTest)
#include "analysis_test.moc"
