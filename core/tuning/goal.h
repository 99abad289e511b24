#pragma once

#include "core/results/result.h"

namespace tb {

/// What the objective minimises: milliseconds a step, bytes, or seconds for the job. Infinite if it was not measured.
/// Times come from the speed-up, since only that was measured beside the baseline; a tie counts as no gain.
double costOf(const RunResult& result, const CandidateResult& candidate);

/// By what share it exceeds the objective's limits. Where the batch size will be swept, the limits bind the sweep
/// instead.
double excessOf(const RunResult& result, const CandidateResult& candidate);

/// The step on the scale of the baseline's median.
std::optional<double> comparableStepMs(const RunResult& result, const CandidateResult& candidate);

bool sweepsBatchSize(const RunResult& result);

/// The sound candidates that no other beats in both time and memory, fastest first.
std::vector<const CandidateResult*> paretoFront(const RunResult& result);

}  // namespace tb
