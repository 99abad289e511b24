#pragma once

#include <cmath>

#include "core/measure/schedule/follow_up.h"
#include "core/measure/schedule/trial_pool.h"
#include "core/settings/study/study.h"

namespace tb {

/// Measures a study's candidates against its baseline, saving the result as it grows (see docs/measuring.md). `result`
/// describes the run; any candidates in it are from an interrupted run, and the settled ones are kept. On cancellation
/// it returns what was finished. Once a group of candidates has taken `groupSeconds` to warm up, it is timed before
/// more are started, which limits the work lost if the run is pre-empted.
RunResult compare(const Study& study, Runner& runner, const RunEnvironment& environment, RunResult result,
                  const ResultFolder& folder, const RunObserver& observer, double groupSeconds = HUGE_VAL);

// The parts of compare(), which a search also uses.

struct BaselineFailed : std::exception {};

/// A candidate's initial entry in the result: Pending, or Invalid or Unavailable if it cannot run.
CandidateResult entryFor(const Candidate& candidate, const RunEnvironment& environment);

/// Times, traces and confirms the candidates that are pending. Throws BaselineFailed.
void comparePending(const TrialStarter& starter, TrialPool& pool, FollowUp& followUp, RunRecord& record,
                    std::size_t baseline, double budgetSeconds, double groupSeconds = HUGE_VAL);

/// Runs `work`, then marks the record complete or stopped and saves it. Catches BaselineFailed and Cancelled.
void conclude(RunRecord& record, const std::function<void()>& work);

}  // namespace tb
