#pragma once

#include "core/results/result.h"

namespace tb {

// When more rounds could not change the verdict. Stopping as soon as an interval excludes 1 would bias the test, so
// each rule asks for a gap well beyond the 2% that a verdict needs, or for a narrow interval wherever it lies.
// All take a ranked result.

/// Whether the candidate is so far behind the present leader that it can stop being timed.
bool isOutOfTheRace(const RunResult& result, const CandidateResult& candidate);

/// Whether the candidate's speed-up is known well enough: narrowly, or as that of a clear leader.
bool hasSettled(const RunResult& result, const CandidateResult& candidate);

}  // namespace tb
