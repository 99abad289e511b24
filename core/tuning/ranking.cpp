#include "core/tuning/ranking.h"

#include <cmath>

#include "core/tuning/statistics.h"

namespace tb {
namespace {

bool isEligible(const CandidateResult& candidate) {
  return candidate.verdict && candidate.speedup && !candidate.fellBack();
}

bool cannotBeToldApart(const CandidateResult& a, const CandidateResult& b) {
  if (a.baselineSamplesMs == b.baselineSamplesMs) {  // they shared their rounds
    const auto speedup = pairedSpeedup(a.samplesMs, b.samplesMs);
    return speedup && speedup->verdict == Verdict::Tie;
  }
  if (!a.speedupInterval || !b.speedupInterval) return false;
  return std::abs(*a.speedup / *b.speedup - 1) <= kSmallestGap ||
         (a.speedupInterval->low <= b.speedupInterval->high && b.speedupInterval->low <= a.speedupInterval->high);
}

void summarise(CandidateResult& candidate, bool isBaseline) {
  candidate.verdict.reset();
  candidate.medianMs.reset();
  candidate.speedup.reset();
  candidate.speedupInterval.reset();
  candidate.stepsToRepay.reset();
  candidate.tiesWinner = false;
  if (candidate.samplesMs.empty() || (candidate.status != Status::Ok && candidate.status != Status::Pending)) return;
  candidate.medianMs = median(candidate.samplesMs);
  if (isBaseline) {
    candidate.verdict = Verdict::Baseline;
    candidate.speedup = 1;
  } else if (const auto speedup = pairedSpeedup(candidate.baselineSamplesMs, candidate.samplesMs)) {
    candidate.verdict = speedup->verdict;
    candidate.speedup = speedup->ratio;
    candidate.speedupInterval = speedup->interval;
  }
}

void addStepsToRepay(CandidateResult& candidate, const CandidateResult& baseline) {
  const double extraSeconds = candidate.compileSeconds.value_or(0) - baseline.compileSeconds.value_or(0);
  if (candidate.verdict != Verdict::Faster || extraSeconds <= 0) return;
  const double savedMs = *candidate.medianMs * (*candidate.speedup - 1);
  candidate.stepsToRepay = static_cast<std::int64_t>(std::ceil(extraSeconds * 1000 / savedMs));
}

}  // namespace

const CandidateResult* leader(const RunResult& result) {
  const CandidateResult* baseline = result.find(result.baseline);
  if (baseline == nullptr || !baseline->verdict) return nullptr;
  // A baseline that fell back gives way to a candidate that merely equals it.
  const auto contends = [&](const CandidateResult& one) {
    return isEligible(one) && (one.verdict == Verdict::Faster || (one.verdict == Verdict::Tie && baseline->fellBack()));
  };
  const CandidateResult* fastest = nullptr;
  for (const CandidateResult& candidate : result.candidates) {
    if (contends(candidate) && (fastest == nullptr || candidate.speedup > fastest->speedup)) fastest = &candidate;
  }
  if (fastest == nullptr) return baseline->fellBack() ? nullptr : baseline;

  const auto effort = [](const CandidateResult& one) {
    return std::pair(one.settings.changedFields().size(), -*one.speedup);
  };
  const CandidateResult* simplest = fastest;
  for (const CandidateResult& candidate : result.candidates) {
    if (contends(candidate) && effort(candidate) < effort(*simplest) && cannotBeToldApart(candidate, *fastest)) {
      simplest = &candidate;
    }
  }
  return simplest;
}

void rank(RunResult& result) {
  for (CandidateResult& candidate : result.candidates) summarise(candidate, candidate.name == result.baseline);
  const CandidateResult* baseline = result.find(result.baseline);
  const CandidateResult* best = result.succeeded() ? leader(result) : nullptr;
  result.winner = best != nullptr ? std::optional(best->name) : std::nullopt;
  for (CandidateResult& candidate : result.candidates) {
    if (baseline != nullptr) addStepsToRepay(candidate, *baseline);
    if (best == nullptr || &candidate == best || !isEligible(candidate)) continue;
    candidate.tiesWinner = best == baseline         ? candidate.verdict == Verdict::Tie
                           : &candidate == baseline ? best->verdict == Verdict::Tie
                                                    : cannotBeToldApart(candidate, *best);
  }
}

}  // namespace tb
