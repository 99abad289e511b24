#pragma once

#include <vector>

#include "core/trace/trace.h"

namespace tb {

/// From the ranges named ProfilerStep#N or, without any, those named like "step 3" or "iteration". Ranks' steps of one
/// name become one. The trace must have its links and devices.
std::vector<Step> findSteps(const Trace& trace);

}  // namespace tb
