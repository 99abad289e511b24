#include "core/tuning/ranking.h"

#include <cmath>

#include "core/tuning/goal.h"
#include "core/tuning/rates.h"
#include "core/tuning/statistics.h"

namespace tb {
namespace {

bool isEligible(const RunResult& result, const CandidateResult& candidate) {
  return candidate.verdict && candidate.speedup && !candidate.fellBack() && !candidate.wasOnlyScreened() &&
         excessOf(result, candidate) == 0 && std::isfinite(costOf(result, candidate));
}

bool isAboutTime(const RunResult& result) {
  return result.objective.goal == Goal::Latency || result.objective.goal == Goal::Throughput;
}

bool cannotBeToldApart(const RunResult& result, const CandidateResult& a, const CandidateResult& b) {
  const bool close = std::abs(costOf(result, a) / costOf(result, b) - 1) <= kSmallestGap;
  if (!isAboutTime(result)) return close;
  if (a.name == result.baseline || b.name == result.baseline)
    return a.verdict == Verdict::Tie || b.verdict == Verdict::Tie;
  if (a.baselineSamplesMs == b.baselineSamplesMs) {  // they shared their rounds
    const auto speedup = pairedSpeedup(a.samplesMs, b.samplesMs);
    return speedup && speedup->verdict == Verdict::Tie;
  }
  if (!a.speedupInterval || !b.speedupInterval) return false;
  return close ||
         (a.speedupInterval->low <= b.speedupInterval->high && b.speedupInterval->low <= a.speedupInterval->high);
}

void summarise(CandidateResult& candidate, bool isBaseline, std::size_t rivals) {
  candidate.verdict.reset();
  candidate.medianMs.reset();
  candidate.speedup.reset();
  candidate.speedupInterval.reset();
  candidate.stepsToRepay.reset();
  candidate.tiesWinner = false;
  if (candidate.samplesMs.empty() || (candidate.status != Status::Ok && candidate.status != Status::Pending)) return;
  candidate.medianMs = median(candidate.samplesMs);
  const bool screened = candidate.wasOnlyScreened();
  if (isBaseline) {
    candidate.verdict = Verdict::Baseline;
    candidate.speedup = 1;
  } else if (const auto speedup =
                 pairedSpeedup(candidate.baselineSamplesMs, candidate.samplesMs, screened ? 1 : rivals)) {
    candidate.verdict = candidate.has(kLostLeadCode) ? Verdict::Tie : speedup->verdict;
    candidate.speedup = speedup->ratio;
    candidate.speedupInterval = speedup->interval;
  } else if (screened) {
    candidate.speedup = median(candidate.baselineSamplesMs) / *candidate.medianMs;
  }
}

void addStepsToRepay(CandidateResult& candidate, const CandidateResult& baseline) {
  const double extraSeconds = candidate.compileSeconds.value_or(0) - baseline.compileSeconds.value_or(0);
  if (candidate.verdict != Verdict::Faster || extraSeconds <= 0) return;
  const double savedMs = *candidate.medianMs * (*candidate.speedup - 1);
  candidate.stepsToRepay = static_cast<std::int64_t>(std::ceil(extraSeconds * 1000 / savedMs));
}

}  // namespace

std::size_t rivalCount(const RunResult& result) {
  const auto isRival = [&](const CandidateResult& one) {
    return one.name != result.baseline &&
           (one.status == Status::Pending || (one.status == Status::Ok && !one.wasOnlyScreened()));
  };
  return std::max<std::size_t>(1, std::count_if(result.candidates.begin(), result.candidates.end(), isRival));
}

const CandidateResult* leader(const RunResult& result) {
  const CandidateResult* baseline = result.find(result.baseline);
  if (baseline == nullptr || !baseline->verdict) return nullptr;
  const auto contends = [&](const CandidateResult& one) {
    if (&one == baseline || !isEligible(result, one)) return false;
    if (excessOf(result, *baseline) > 0) return true;
    // A baseline that fell back gives way to a candidate that merely equals it.
    if (cannotBeToldApart(result, one, *baseline)) return baseline->fellBack();
    return costOf(result, one) < costOf(result, *baseline);
  };
  const CandidateResult* best = nullptr;
  for (const CandidateResult& candidate : result.candidates) {
    if (contends(candidate) && (best == nullptr || costOf(result, candidate) < costOf(result, *best)))
      best = &candidate;
  }
  if (best == nullptr) return isEligible(result, *baseline) ? baseline : nullptr;

  const auto effort = [&](const CandidateResult& one) {
    return std::pair(one.settings.changedFields().size(), costOf(result, one));
  };
  const CandidateResult* simplest = best;
  for (const CandidateResult& candidate : result.candidates) {
    if (contends(candidate) && effort(candidate) < effort(*simplest) && cannotBeToldApart(result, candidate, *best)) {
      simplest = &candidate;
    }
  }
  return simplest;
}

void rank(RunResult& result) {
  const std::size_t rivals = rivalCount(result);
  for (CandidateResult& candidate : result.candidates) {
    summarise(candidate, candidate.name == result.baseline, rivals);
    addRates(candidate, result);
  }
  const CandidateResult* baseline = result.find(result.baseline);
  const CandidateResult* best = result.succeeded() ? leader(result) : nullptr;
  result.winner = best != nullptr ? std::optional(best->name) : std::nullopt;
  for (CandidateResult& candidate : result.candidates) {
    if (baseline != nullptr) addStepsToRepay(candidate, *baseline);
    candidate.tiesWinner = best != nullptr && &candidate != best && isEligible(result, candidate) &&
                           cannotBeToldApart(result, candidate, *best);
  }
  for (CandidateResult& candidate : result.candidates) candidate.onParetoFront = false;
  for (const CandidateResult* one : paretoFront(result))
    result.candidates[static_cast<std::size_t>(one - result.candidates.data())].onParetoFront = true;
}

}  // namespace tb
