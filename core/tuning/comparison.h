#pragma once

#include <cmath>

#include "core/settings/study.h"
#include "core/tuning/contestants.h"
#include "core/tuning/follow_up.h"

namespace tb {

/// Measures a runnable study's candidates against its baseline, saving the result as it grows. `result` brings the
/// description of the run; if it has candidates, they are an earlier start's, and those that are settled are kept.
/// Returns normally when the runner is cancelled, with what was finished. docs/measuring.md describes the method.
/// Where the run may be cut short, rivals that have taken `groupSeconds` to warm up are timed before the next start.
RunResult compare(const Study& study, Runner& runner, const Venue& venue, RunResult result, const ResultFolder& folder,
                  const RunObserver& observer, double groupSeconds = HUGE_VAL);

// The parts of compare(), which a search also uses.

struct BaselineFailed : std::exception {};

/// Pending, unless it is not worth starting.
CandidateResult entryFor(const Candidate& candidate, const Venue& venue);

/// Times, traces and confirms the candidates that are pending. Throws BaselineFailed.
void comparePending(const TrialStarter& starter, Contestants& contestants, FollowUp& followUp, RunRecord& record,
                    std::size_t baseline, double budgetSeconds, double groupSeconds = HUGE_VAL);

/// Runs `work`, and leaves the record complete or stopped, and saved. It lets only an Error through.
void conclude(RunRecord& record, const std::function<void()>& work);

}  // namespace tb
