#pragma once

#include "core/results/result.h"
#include "core/tuning/fact_sheet.h"

namespace tb {

// A runner reports what it saw of the backends and the training settings as one mapping, `applied`, whose keys are in
// docs/backends.md. A key is absent if no setting asked for it, and null if the runner could not tell.

/// The settings that did not take effect, and an optimizer whose update is wrong.
Findings judgeApplied(const Settings& settings, const Value& applied, bool onGpu);

/// The limit on the outputs' error that quantizing either side calls for; 0 if neither is quantized.
double quantizationTolerance(const Settings& a, const Settings& b);

/// A row for each of these settings that the candidate has.
std::vector<Fact> backendFacts(const CandidateResult& candidate);

}  // namespace tb
