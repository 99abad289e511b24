#pragma once

#include "core/results/result.h"

namespace tb {

/// What the objective minimises: milliseconds a step, bytes, or seconds for the job. Infinite if it was not measured.
/// Times derive from the speed-up, which is paired with the baseline. For the job's time, a tie counts as no gain.
double costOf(const RunResult& result, const CandidateResult& candidate);

/// How far the candidate exceeds the objective's latency and memory limits, as a fraction. 0 if the batch size will be
/// swept, since the limits then apply to the sweep.
double excessOf(const RunResult& result, const CandidateResult& candidate);

/// The baseline's step time divided by the candidate's speed-up, which is comparable across groups of rounds.
std::optional<double> comparableStepMs(const RunResult& result, const CandidateResult& candidate);

bool sweepsBatchSize(const RunResult& result);

/// The eligible candidates that no other beats in both time and memory, fastest first.
std::vector<const CandidateResult*> paretoFront(const RunResult& result);

}  // namespace tb
