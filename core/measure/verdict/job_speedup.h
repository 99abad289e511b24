#pragma once

#include "core/measure/verdict/statistics.h"

namespace tb {

/// The median and mean step time in each round, for one side of a comparison.
struct Rounds {
  std::vector<double> mediansMs;
  std::vector<double> meansMs;  // may be empty, in a stored result

  /// These are the times of a token if the goal is about one, and otherwise of a step.
  static Rounds of(const CandidateResult& candidate, Goal goal);
  static Rounds ofBaselineBeside(const CandidateResult& candidate, Goal goal);
};

struct JobSpeedup : Speedup {
  bool uneven = false;        // occasional slow steps matter, so the speed-up is that of the total time
  bool slowed = false;        // the candidate slowed over time, so the speed-up is that of the later half
  bool keepsSlowing = false;  // it was still slowing in the last rounds
};

/// The speed-up that a long job would see: the median over rounds, corrected for slow outlier steps and for a trend.
/// `together` is the number of simultaneous comparisons. Empty if there are too few rounds.
std::optional<JobSpeedup> jobSpeedup(Rounds reference, Rounds candidate, std::size_t together = 1);
/// A candidate's speed-up over the baseline beside it, in the time that the goal is about.
std::optional<JobSpeedup> jobSpeedup(const CandidateResult& candidate, Goal goal, std::size_t together = 1);
/// Whether each of three or more rounds took over three times the baseline's time. That needs no interval.
bool isFarSlower(const CandidateResult& candidate, Goal goal);
/// The speed-up of `candidate` over `reference` in the rounds that both took. Empty if they were timed apart.
std::optional<JobSpeedup> speedupInSharedRounds(const CandidateResult& reference, const CandidateResult& candidate,
                                                Goal goal, std::size_t together = 1);

}  // namespace tb
