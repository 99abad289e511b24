#pragma once

#include "core/results/result.h"

namespace tb {

/// Why the candidate is not proven correct; empty if it is, and for the baseline. A stored result is judged by this
/// release's tolerances.
std::optional<std::string> whyUnverified(const RunResult& result, const CandidateResult& candidate);

/// Why a candidate that was timed cannot win, however fast it was. Empty if it can.
std::optional<std::string> whyIneligible(const RunResult& result, const CandidateResult& candidate);

}  // namespace tb
