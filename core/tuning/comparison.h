#pragma once

#include "core/settings/study.h"
#include "core/tuning/contestants.h"
#include "core/tuning/follow_up.h"

namespace tb {

/// Measures a runnable study's candidates against its baseline, saving the result as it grows. `result` brings the
/// description of the run; candidates are added here. Returns normally when the runner is cancelled, with what was
/// finished. docs/measuring.md describes the method.
RunResult compare(const Study& study, Runner& runner, const Venue& venue, RunResult result, const ResultFolder& folder,
                  const RunObserver& observer);

// The parts of compare(), which a search also uses.

struct BaselineFailed : std::exception {};

/// Pending, unless it is not worth starting.
CandidateResult entryFor(const Candidate& candidate, const Venue& venue);

/// Times, traces and confirms the candidates that are pending. Throws BaselineFailed.
void comparePending(const TrialStarter& starter, Contestants& contestants, FollowUp& followUp, RunRecord& record,
                    std::size_t baseline, double budgetSeconds);

/// Runs `work`, and leaves the record complete or stopped, and saved. It lets only an Error through.
void conclude(RunRecord& record, const std::function<void()>& work);

}  // namespace tb
