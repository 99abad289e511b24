#pragma once

#include <vector>

#include "core/trace/store/trace.h"

namespace tb {

/// Finds the steps from ranges named ProfilerStep#N or, failing that, like "step 3" or "iteration". Steps of one name
/// are merged across ranks. The trace must already have its links and devices.
std::vector<Step> findSteps(const Trace& trace);

}  // namespace tb
