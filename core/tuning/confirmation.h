#pragma once

#include "core/tuning/contestants.h"

namespace tb {

/// Times the leader again in new processes, against the baseline and a twin of it, which shows the noise floor. A lead
/// that does not hold becomes a tie, and the next in line is tried. No other trial may be running.
void confirmLeader(const TrialStarter& starter, Contestants& contestants, RunRecord& record, std::size_t baseline,
                   double budgetSeconds);

}  // namespace tb
