#pragma once

#include "core/results/result.h"

namespace tb {

/// Works out every figure and verdict from the samples. Only a complete run gets a winner, because a fallback may come
/// to light as late as tracing.
void rank(RunResult& result);

/// How many are compared with the baseline at once, which widens their intervals. At least 1.
std::size_t rivalCount(const RunResult& result);

/// Who wins on what is known so far; null if nobody can.
const CandidateResult* leader(const RunResult& result);

}  // namespace tb
