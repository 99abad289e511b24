#pragma once

#include "core/tuning/contestants.h"
#include "core/tuning/follow_up.h"

namespace tb {

/// A quick look at one candidate at a time, beside a baseline that stays running.
class Screening {
 public:
  Screening(Contestants& contestants, FollowUp& followUp, RunRecord& record, std::size_t baseline)
      : contestants_(contestants), followUp_(followUp), record_(record), baseline_(baseline) {}

  /// Throws TrialFailure.
  void lookAtBaseline();
  /// Checks, times and profiles it, and leaves it with a status. It is dropped early if far behind `bestSpeedup`.
  /// Throws TrialFailure only for the baseline.
  void lookAt(std::size_t index, double bestSpeedup);

 private:
  /// False if it lacked memory beside the baseline.
  bool time(std::size_t index, double bestSpeedup, bool besideBaseline);

  Contestants& contestants_;
  FollowUp& followUp_;
  RunRecord& record_;
  std::size_t baseline_;
};

}  // namespace tb
