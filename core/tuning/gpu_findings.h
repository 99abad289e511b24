#pragma once

#include "core/tuning/evidence_findings.h"

namespace tb {

/// From the compiler or through cuda_graph.impl.
bool asksForCudaGraphs(const Settings& settings, const Capabilities& capabilities);
Findings findUnreplayedGraphs(const Settings& settings, const TraceFacts& facts, const Venue& venue);
Findings noteHazards(const std::vector<Hazard>& hazards);
/// A `disturbed` finding for each cause.
Findings noteDisturbance(const DeviceHealth& health);

}  // namespace tb
