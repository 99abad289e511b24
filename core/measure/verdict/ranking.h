#pragma once

#include "core/results/result.h"

namespace tb {

/// Works out every figure and verdict from the samples. Only a complete run gets a winner, because a fallback may come
/// to light as late as tracing.
void rank(RunResult& result);

/// Whether candidates are ranked by their speed-up alone.
bool isAboutTime(const RunResult& result);

/// The number of candidates compared with the baseline, for the Bonferroni correction. At least 1.
std::size_t rivalCount(const RunResult& result);

/// The candidate that would win on the data so far; null if none is eligible.
const CandidateResult* leader(const RunResult& result);

}  // namespace tb
