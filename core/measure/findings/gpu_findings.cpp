#include "core/measure/findings/gpu_findings.h"

#include <fmt/core.h>

#include "core/settings/rules/rules.h"
#include "core/settings/sections/module_entries.h"

namespace tb {

bool asksForCudaGraphs(const Settings& settings, const Capabilities& capabilities) {
  return holdsAnywhere(settings, [&](const Settings& one) {
    return one.isChanged(keys::cuda_graph::impl) || compilesCudaGraphs(one, capabilities);
  });
}

Findings findUnreplayedGraphs(const Settings& settings, const TraceFacts& facts, const RunEnvironment& environment) {
  if (!environment.onGpu || !asksForCudaGraphs(settings, environment.capabilities) || facts.graphLaunches > 0)
    return {};
  if (facts.kernels.value_or(0) == 0) {
    return {{Finding::Weight::Fallback, "setting_unconfirmed",
             "Without a trace of the GPU, it is unknown whether a CUDA graph was replayed.",
             "Fix the error that prevented tracing."}};
  }
  const bool trainingOnly = settings.get(keys::cuda_graph::impl) == "transformer_engine";
  return {{Finding::Weight::Fallback, "setting_not_applied", "CUDA graphs were requested, but none was replayed.",
           trainingOnly ? "transformer_engine captures only in training. For inference, use local."
                        : "Remove the capture hazards. The log may give a reason."}};
}

Findings noteHazards(const std::vector<Hazard>& hazards) {
  Findings findings;
  for (const auto& [kind, note] : hazards) {
    const bool shape = kind == "dynamic_shape";
    const bool copy = kind == "host_copy";
    const char* trouble = shape  ? "makes a shape depend on a tensor's values"
                          : copy ? "copies from the host"
                                 : "makes the host wait for the GPU";
    const char* fix = shape  ? "Keep the shape fixed, with torch.where or masked_fill."
                      : copy ? "Make the tensor once, as a buffer, or use torch.full."
                             : "Keep the value in a tensor, or move the line out of the captured part.";
    findings.push_back({Finding::Weight::Note, "capture_hazard",
                        fmt::format("This may break a CUDA graph: {} {}.", note.message, trouble), fix, note.file,
                        note.line});
  }
  return findings;
}

Findings noteDisturbance(const DeviceHealth& health) {
  Findings findings;
  if (health.busyProcesses > 0) {
    findings.push_back(
        {Finding::Weight::Note, std::string(kDisturbedCode),
         fmt::format("Other processes were using the GPU while it was timed: {}.", *health.busyProcesses),
         "Measure again on an idle GPU; nvidia-smi lists them."});
  }
  // The power cap is no disturbance: a busy GPU reaches it in the real job too.
  Words causes = health.throttling.value_or(Words());
  std::erase(causes, "power_cap");
  if (!causes.empty()) {
    findings.push_back(
        {Finding::Weight::Note, std::string(kDisturbedCode),
         fmt::format("The GPU was throttled while it was timed: {}.", replaced(join(causes, ", "), '_', ' ')),
         "Check its cooling and power supply, or measure on another GPU."});
  }
  return findings;
}

}  // namespace tb
