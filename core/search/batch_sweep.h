#pragma once

#include "core/measure/schedule/trial_starter.h"

namespace tb {

/// Doubles one candidate's batch size until its throughput saturates, memory or a limit stops it, or the time is up;
/// halves it first if it is over a limit. Fills in the result's search record. No other trial may be running.
void sweepBatchSize(const TrialStarter& starter, const Capacity& room, RunRecord& record, std::size_t index,
                    double seconds);

}  // namespace tb
