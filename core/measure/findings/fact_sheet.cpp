#include "core/measure/findings/fact_sheet.h"

#include <fmt/core.h>

#include "core/backends/backend.h"
#include "core/base/units.h"
#include "core/measure/findings/backend_findings.h"
#include "core/measure/findings/gpu_findings.h"
#include "core/settings/sections/module_entries.h"

namespace tb {
namespace {

constexpr const char* kUnknown = "unknown";

std::string orUnknown(const std::optional<Words>& found, const char* ifNone) {
  return !found ? kUnknown : found->empty() ? ifNone : join(*found, ", ");
}

Fact compiling(const CandidateResult& candidate) {
  const Settings& settings = candidate.settings;
  if (settings.isChanged(keys::runtime)) {
    const char* ran = runsOnOnnxRuntime(settings) ? "exported, on ONNX Runtime" : "exported, on libtorch";
    return {"Runtime", settings.get(keys::runtime), candidate.compileSeconds ? ran : kUnknown};
  }
  const bool scriptCompiles =
      !candidate.partShares.isNull() && candidate.graphs > 0 && settings.get(keys::training::optimizer) != "compiled";
  if (!compilesAnywhere(settings) && !scriptCompiles) return {"Compiled", "no", "no"};
  const auto& hit = candidate.compileCacheHit;
  const std::string graphs =
      candidate.graphs ? counted(static_cast<std::size_t>(*candidate.graphs), "graph") : kUnknown;
  return {"Compiled",
          settings.compiles()          ? settings.get(keys::compile::backend)
          : compilesAnywhere(settings) ? "some modules"
                                       : "by the script",
          graphs + (!hit   ? ""
                    : *hit ? ", warm cache"
                           : ", cold cache")};
}

Fact cudaGraphs(const CandidateResult& candidate) {
  const TracedKernels& ran = candidate.ran;
  const Settings& settings = candidate.settings;
  const std::string requested = settings.isChanged(keys::cuda_graph::impl) ? settings.get(keys::cuda_graph::impl)
                                : isChangedAnywhere(settings, keys::cuda_graph::impl)  ? "some modules"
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
  const Words backends = settings.get(keys::attention::backends);
  std::string dtype = settings[keys::precision::tf32].isTrue() ? "tf32"
                      : candidate.partShares.isNull()          ? "the model's"
                                                               : "the script's";
  if (settings.isSpelledOutAt(keys::precision::autocast)) dtype = "no autocast";
  for (const std::string& key : Words{keys::precision::weights, keys::precision::autocast}) {
    if (settings.isChangedAt(key)) dtype = settings.valueAt(key).text();
  }
  // Compiled, exported or replayed code can hide an operator, so seeing none proves nothing.
  const bool hides = settings.compiles() || candidate.graphs > 0 || settings.isChanged(keys::runtime) ||
                     candidate.ran.graphLaunches > 0;
  std::vector<Fact> facts{compiling(candidate),
                          {"Attention", backends.empty() ? "any" : join(backends, ", "),
                           orUnknown(candidate.ran.attention, hides ? "no fused kernel" : "none")},
                          {"Matmuls", dtype, orUnknown(candidate.ran.matmulDtypes, hides ? kUnknown : "none")},
                          cudaGraphs(candidate)};
  for (Fact& fact : backendFacts(candidate)) facts.push_back(std::move(fact));
  return facts;
}

std::vector<Fact> furtherFigures(const CandidateResult& candidate, const Conditions& conditions) {
  std::vector<Fact> facts;
  const auto add = [&](const char* label, const std::optional<double>& figure, auto format) {
    if (figure) facts.push_back({label, "", format(*figure)});
  };
  const auto rate = [](double count) { return count < 1000 ? fmt::format("{:.3g}", count) : formatCount(count); };
  const auto error = [scope = candidate.has(kByModuleCode) ? " by module" : ""](double limit) {
    return [=](double value) { return fmt::format("{:.2g}{}, limit {:.2g}", value, scope, limit); };
  };
  for (const auto& [label, time] :
       {std::pair("First token", &candidate.firstToken), {"Each later token", &candidate.token}}) {
    add(label, time->ms, [ends = time->interval](double ms) {
      return formatMilliseconds(ms) +
             (ends ? " (" + formatMilliseconds(ends->low) + " to " + formatMilliseconds(ends->high) + ")" : "");
    });
  }
  add("Mean step", candidate.meanMs, formatMilliseconds);
  add("95th percentile", candidate.p95Ms, formatMilliseconds);
  add("A single step", candidate.latencyMs, formatMilliseconds);
  add("Memory held", candidate.heldMemoryBytes, formatBytes);
  add("Samples a second", candidate.throughput, rate);
  add(conditions.generating() ? "New tokens a second"
      : conditions.training() ? "Tokens a second"
                              : "Tokens a second, forward only",
      candidate.tokensPerSecond, rate);
  add("FLOP utilisation", candidate.flopUtilisation, [](double share) { return fmt::format("{:.1f}%", share * 100); });
  add("Output error", candidate.outputError, error(candidate.outputTolerance.value_or(0)));
  add("Gradient error", candidate.gradientError, error(candidate.gradientTolerance.value_or(0)));
  add("Update error", candidate.applied.get(facts::update_error),
      [](double value) { return fmt::format("{:.1g}", value); });
  if (const auto& again = candidate.confirmation) {
    facts.push_back({"In new processes", "",
                     fmt::format("{}× ({}–{})", formatRatio(again->ratio), formatRatio(again->interval.low),
                                 formatRatio(again->interval.high))});
  }
  return facts;
}

}  // namespace tb
