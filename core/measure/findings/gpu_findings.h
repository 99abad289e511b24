#pragma once

#include "core/measure/findings/compile_findings.h"

namespace tb {

/// Whether the settings request CUDA graphs, through the compiler or through cuda_graph.impl.
bool asksForCudaGraphs(const Settings& settings, const Capabilities& capabilities);
Findings findUnreplayedGraphs(const Settings& settings, const TraceFacts& facts, const RunEnvironment& environment);
Findings noteHazards(const std::vector<Hazard>& hazards);
/// A `disturbed` finding for each cause of unreliable GPU times: other processes, or throttling.
Findings noteDisturbance(const DeviceHealth& health);

}  // namespace tb
