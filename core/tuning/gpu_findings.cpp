#include "core/tuning/gpu_findings.h"

#include <fmt/core.h>

#include "core/settings/rules.h"

namespace tb {

bool asksForCudaGraphs(const Settings& settings, const Capabilities& capabilities) {
  return settings.isChanged("cuda_graph.impl") || compilesCudaGraphs(settings, capabilities) ||
         (settings.compiles() && settings["compile.backend"].text() == "cudagraphs");
}

Findings findUnreplayedGraphs(const Settings& settings, const TraceFacts& facts, const Venue& venue) {
  if (!venue.onGpu || !asksForCudaGraphs(settings, venue.capabilities) || facts.graphLaunches > 0) return {};
  if (facts.kernels.value_or(0) == 0) {
    return {{Finding::Weight::Fallback, "setting_unconfirmed",
             "Without a trace of the GPU, it is unknown whether a CUDA graph was replayed.",
             "Mend what kept it from being traced."}};
  }
  const bool trainingOnly = settings["cuda_graph.impl"].text() == "transformer_engine";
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
  if (health.otherProcesses > 0) {
    findings.push_back({Finding::Weight::Note, std::string(kDisturbedCode),
                        fmt::format("Other processes were on the GPU while it was timed: {}.", *health.otherProcesses),
                        "Measure again on an idle GPU; nvidia-smi lists them."});
  }
  // A busy GPU runs at its power cap in the job as well.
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
