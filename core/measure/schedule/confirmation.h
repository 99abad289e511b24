#pragma once

#include "core/measure/schedule/trial_pool.h"

namespace tb {

/// Times the leader again in fresh processes, against two copies of the baseline, whose difference is the noise floor.
/// If its lead does not hold or cannot be measured, it cannot win, and the next best is tried. No other trial may be
/// running.
void confirmLeader(const TrialStarter& starter, TrialPool& pool, RunRecord& record, std::size_t baseline,
                   double budgetSeconds);

}  // namespace tb
