#pragma once

#include "core/hardware/gpus.h"
#include "core/results/result.h"

namespace tb {

/// Fills in throughput, tokens per second and FLOP utilisation, from the mean step time.
void addRates(CandidateResult& candidate, const RunResult& result);

}  // namespace tb
