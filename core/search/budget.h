#pragma once

#include "core/measure/schedule/trial_pool.h"

namespace tb {

/// A search's time budget, and estimates in seconds of what its stages cost, from the baseline's first trial.
class Budget {
 public:
  Budget(double seconds, const TrialPool& pool, bool tracesApart)
      : seconds_(seconds), pool_(pool), tracesApart_(tracesApart) {}

  double total() const { return seconds_; }
  double spent() const { return clock_.seconds(); }
  double left() const { return seconds_ - spent(); }

  /// The time to load, check and trace a candidate and run its fewest rounds, excluding compilation.
  double toScreen() const;
  /// The time to start the processes for the final comparison of these with the baseline, and for its confirmation.
  double toStartFinal(const std::vector<const CandidateResult*>& finalists) const;
  /// toStartFinal(), plus the time of the fewest rounds.
  double toHoldFinal(const std::vector<const CandidateResult*>& finalists) const;

 private:
  double toRestart(const CandidateResult& candidate) const;

  Stopwatch clock_;
  double seconds_;
  const TrialPool& pool_;
  bool tracesApart_;  // each finalist needs an extra process for its trace
};

}  // namespace tb
