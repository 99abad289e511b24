#pragma once

#include <vector>

#include "core/trace/store/trace.h"

namespace tb {

/// Finds the steps from ranges named ProfilerStep#N or, failing that, like "step 3" or "iteration". Steps of one name
/// are merged across ranks. The trace must already have its links and devices.
std::vector<Step> findSteps(const Trace& trace);

/// For a recording whose profiler warned of lost CUDA events: removes the steps after the last such event, so that
/// they do not pass for idle time, and says so in a notice.
void dropUnrecordedSteps(Trace& trace);

}  // namespace tb
