#include "core/tuning/fact_sheet.h"

#include <fmt/core.h>

#include "core/base/units.h"
#include "core/settings/backends.h"
#include "core/tuning/backend_findings.h"
#include "core/tuning/gpu_findings.h"

namespace tb {
namespace {

constexpr const char* kUnknown = "unknown";

std::string orUnknown(const std::optional<Words>& found, const char* ifNone) {
  return !found ? kUnknown : found->empty() ? ifNone : join(*found, ", ");
}

Fact compiling(const CandidateResult& candidate) {
  const Settings& settings = candidate.settings;
  if (settings.isChanged("runtime")) {
    const char* ran = runsOnOnnxRuntime(settings) ? "exported, on ONNX Runtime" : "exported, on libtorch";
    return {"Runtime", settings["runtime"].text(), candidate.compileSeconds ? ran : kUnknown};
  }
  if (!settings.compiles()) return {"Compiled", "no", "no"};
  const auto& hit = candidate.compileCacheHit;
  const std::string graphs =
      candidate.graphs ? counted(static_cast<std::size_t>(*candidate.graphs), "graph") : kUnknown;
  return {"Compiled", settings["compile.backend"].text(),
          graphs + (!hit   ? ""
                    : *hit ? ", warm cache"
                           : ", cold cache")};
}

Fact cudaGraphs(const CandidateResult& candidate) {
  const Ran& ran = candidate.ran;
  const Settings& settings = candidate.settings;
  const std::string requested = settings.isChanged("cuda_graph.impl") ? settings["cuda_graph.impl"].text()
                                : asksForCudaGraphs(settings, Capabilities::builtIn()) ? "by the compiler"
                                                                                       : "no";
  if (ran.graphLaunches.value_or(0) == 0)
    return {"CUDA graphs", requested, ran.graphLaunches ? "none replayed" : kUnknown};
  return {"CUDA graphs", requested,
          ran.graphShare ? fmt::format("replayed, {:.0f}% of kernels", *ran.graphShare * 100) : "replayed"};
}

}  // namespace

std::vector<Fact> requestedAgainstRan(const CandidateResult& candidate) {
  const Settings& settings = candidate.settings;
  const Words backends = settings["attention.backends"].texts();
  std::string dtype = settings["precision.tf32"].isTrue() ? "tf32" : "the model's";
  for (const char* key : {"precision.weights", "precision.autocast"}) {
    if (settings.isChanged(key)) dtype = settings[key].text();
  }
  // Compiled, exported or replayed code can hide an operator, so seeing none proves nothing.
  const bool hides = settings.compiles() || settings.isChanged("runtime") || candidate.ran.graphLaunches > 0;
  std::vector<Fact> facts{compiling(candidate),
                          {"Attention", backends.empty() ? "any" : join(backends, ", "),
                           orUnknown(candidate.ran.attention, hides ? "no fused kernel" : "none")},
                          {"Matmuls", dtype, orUnknown(candidate.ran.matmulDtypes, hides ? kUnknown : "none")},
                          cudaGraphs(candidate)};
  for (Fact& fact : backendFacts(candidate)) facts.push_back(std::move(fact));
  return facts;
}

std::vector<Fact> furtherFigures(const CandidateResult& candidate) {
  std::vector<Fact> facts;
  const auto add = [&](const char* label, const std::optional<double>& figure, auto format) {
    if (figure) facts.push_back({label, "", format(*figure)});
  };
  const auto rate = [](double count) { return count < 1000 ? fmt::format("{:.3g}", count) : formatCount(count); };
  const auto error = [](double limit) {
    return [limit](double value) { return fmt::format("{:.2g}, limit {:.2g}", value, limit); };
  };
  add("95th percentile", candidate.p95Ms, formatMilliseconds);
  add("A single step", candidate.latencyMs, formatMilliseconds);
  add("Memory held", candidate.heldMemoryBytes, formatBytes);
  add("Samples a second", candidate.throughput, rate);
  add("Tokens a second", candidate.tokensPerSecond, rate);
  add("FLOP utilisation", candidate.flopUtilisation, [](double share) { return fmt::format("{:.1f}%", share * 100); });
  add("Output error", candidate.outputError, error(candidate.outputTolerance.value_or(0)));
  add("Gradient error", candidate.gradientError, error(candidate.gradientTolerance.value_or(0)));
  add("Update error", candidate.applied["update_error"].number(),
      [](double value) { return fmt::format("{:.1g}", value); });
  if (const auto& again = candidate.confirmation) {
    facts.push_back({"In new processes", "",
                     fmt::format("{}× ({}–{})", formatRatio(again->ratio), formatRatio(again->interval.low),
                                 formatRatio(again->interval.high))});
  }
  return facts;
}

}  // namespace tb
