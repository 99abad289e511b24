#include "core/measure/verdict/settling.h"

#include "core/measure/verdict/job_speedup.h"
#include "core/measure/verdict/ranking.h"
#include "core/measure/verdict/turns.h"

namespace tb {

bool isOutOfTheRace(const RunResult& result, const CandidateResult& candidate) {
  const CandidateResult* ahead = leader(result);
  if (!isAboutTime(result) || ahead == nullptr || ahead == &candidate || !candidate.verdict) return false;
  if (*ahead->speedup <= kDecisiveGap * *candidate.speedup) return false;
  if (!candidate.speedupInterval) {  // it is far slower, unless the baseline has costs that its few rounds missed
    const auto meanOf = [&](const CandidateResult& one) {
      return mean(Rounds::of(one, result.objective.goal).meansMs);
    };
    return meanOf(candidate) > 2 * meanOf(*result.find(result.baseline)) && ahead->verdict != Verdict::Slower;
  }
  // Another leader is watched on for costs that recur. The baseline is not, once it has no rival.
  if (ahead->name == result.baseline)
    return ahead->stepsSeen >= kStepsToWatch && candidate.speedupInterval->high * kDecisiveGap < 1;
  const auto lead = speedupInSharedRounds(candidate, *ahead, result.objective.goal, rivalCount(result));
  return lead ? lead->interval.low > kDecisiveGap
              : ahead->speedupInterval && ahead->speedupInterval->low > kDecisiveGap * candidate.speedupInterval->high;
}

bool hasSettled(const RunResult& result, const CandidateResult& candidate) {
  // Fewer rounds would not show a trend.
  if (!candidate.speedupInterval || std::ssize(candidate.samplesMs) < kRoundsBeforeSettling) return false;
  const auto isContender = [&](const CandidateResult& one) {
    return &one != &candidate && one.name != result.baseline && one.speedupInterval && !one.wasOnlyScreened() &&
           !isOutOfTheRace(result, one);
  };
  const bool leadsAlone = isAboutTime(result) && leader(result) == &candidate &&
                          candidate.speedupInterval->low > kDecisiveGap &&
                          std::ranges::none_of(result.candidates, isContender);
  if (!isTight(*candidate.speedup, *candidate.speedupInterval) && !leadsAlone) return false;
  if (candidate.verdict != Verdict::Faster) return true;
  return candidate.stepsSeen >= kStepsToWatch && !jobSpeedup(candidate, result.objective.goal)->keepsSlowing;
}

}  // namespace tb
