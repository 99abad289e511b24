#pragma once

#include "core/machines/machine.h"
#include "core/measure/findings/compile_findings.h"

namespace tb {

/// Looks for the best settings, starting from the study's baseline and its own candidates, and compares the best few as
/// compare() does. `result` has the model, environment and objective; if it has candidates, they are an earlier
/// search's, and are not tried again.
RunResult search(const Study& study, const SearchRequest& request, Runner& runner, const RunEnvironment& environment,
                 RunResult result, const ResultFolder& folder, const RunObserver& observer);

}  // namespace tb
