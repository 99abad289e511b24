#pragma once

#include "core/measure/schedule/follow_up.h"
#include "core/measure/schedule/trial_pool.h"

namespace tb {

/// Times candidates briefly, one at a time, against a baseline that stays running, to choose the finalists.
class Screening {
 public:
  Screening(TrialPool& pool, FollowUp& followUp, RunRecord& record, std::size_t baseline, std::function<bool()> hasTime)
      : pool_(pool), followUp_(followUp), record_(record), baseline_(baseline), hasTime_(std::move(hasTime)) {}

  /// Checks, times and profiles the baseline. Call it first. Throws TrialFailure.
  void lookAtBaseline();
  /// Checks, times and profiles each candidate, and sets its status. Timing stops early if far behind `bestSpeedup`.
  /// The candidates compile in parallel. Throws TrialFailure only for the baseline.
  void lookAt(const std::vector<std::size_t>& indices, double bestSpeedup);

 private:
  /// Screens the first of `waiting`. False if sharing the device made it fail, so that it must be retried.
  bool time(const std::vector<std::size_t>& waiting, double bestSpeedup);

  TrialPool& pool_;
  FollowUp& followUp_;
  RunRecord& record_;
  std::size_t baseline_;
  std::function<bool()> hasTime_;  // whether the budget allows more than the fewest rounds
};

}  // namespace tb
