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
  /// Checks, times and profiles each, and leaves it with a status. One is dropped early if far behind `bestSpeedup`.
  /// They compile side by side. Throws TrialFailure only for the baseline.
  void lookAt(const std::vector<std::size_t>& indices, double bestSpeedup);

 private:
  /// The first of them. False if its company got in the way.
  bool time(const std::vector<std::size_t>& waiting, double bestSpeedup);

  Contestants& contestants_;
  FollowUp& followUp_;
  RunRecord& record_;
  std::size_t baseline_;
};

}  // namespace tb
