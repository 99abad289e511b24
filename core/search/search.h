#pragma once

#include "core/tuning/evidence_findings.h"
#include "core/tuning/machine.h"

namespace tb {

/// Looks for the best settings, starting from the study's baseline and its own candidates, and compares the best few as
/// compare() does. `result` has the model, environment and objective; if it has candidates, they are an earlier
/// search's, and are not tried again.
RunResult search(const Study& study, const SearchRequest& request, Runner& runner, const Venue& venue, RunResult result,
                 const ResultFolder& folder, const RunObserver& observer);

}  // namespace tb
