#pragma once

#include "core/measure/findings/fact_sheet.h"
#include "core/results/result.h"

namespace tb {

/// Findings for settings that did not take effect, and for an optimizer whose update is wrong.
Findings judgeApplied(const Settings& settings, const Applied& applied, bool onGpu);

/// A requested-versus-ran row for each setting whose effect the runner reported.
std::vector<Fact> backendFacts(const CandidateResult& candidate);

}  // namespace tb
