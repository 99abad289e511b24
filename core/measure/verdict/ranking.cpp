#include "core/measure/verdict/ranking.h"

#include <cmath>

#include <fmt/core.h>

#include "core/base/units.h"
#include "core/measure/facts/rates.h"
#include "core/measure/verdict/eligibility.h"
#include "core/measure/verdict/goal.h"
#include "core/measure/verdict/job_speedup.h"
#include "core/settings/sections/unmodelled.h"

namespace tb {
namespace {

/// A clear speed-up. A tie whose interval reaches it is undecided, and a disturbed lead's interval must lie above it.
constexpr double kClearGain = 1.1;

bool isEligible(const RunResult& result, const CandidateResult& candidate) {
  return candidate.verdict && candidate.speedup && !whyIneligible(result, candidate) && !candidate.wasOnlyScreened() &&
         excessOf(result, candidate) == 0 && std::isfinite(costOf(result, candidate));
}

bool cannotBeToldApart(const RunResult& result, const CandidateResult& a, const CandidateResult& b) {
  const bool close = std::abs(costOf(result, a) / costOf(result, b) - 1) <= kSmallestGap;
  if (!isAboutTime(result)) return close;
  if (a.name == result.baseline || b.name == result.baseline)
    return a.verdict == Verdict::Tie || b.verdict == Verdict::Tie;
  if (const auto speedup = speedupInSharedRounds(a, b, result.objective.goal)) {
    // In a search, an extra setting must gain significantly more than the variation between processes.
    const double least = result.search ? 1 + kSmallestGap : 1;
    return speedup->verdict == Verdict::Tie || (speedup->interval.low <= least && speedup->interval.high >= 1 / least);
  }
  if (!a.speedupInterval || !b.speedupInterval) return false;
  return close ||
         (a.speedupInterval->low <= b.speedupInterval->high && b.speedupInterval->low <= a.speedupInterval->high);
}

/// The factor that puts a candidate's times on the baseline's overall scale, correcting for drift between groups.
double scaleOf(const CandidateResult& candidate, const CandidateResult* baseline) {
  if (baseline == nullptr || baseline->samplesMs.empty() || candidate.baselineSamplesMs.empty()) return 1;
  return median(baseline->samplesMs) / median(candidate.baselineSamplesMs);
}

void summarise(TokenTime& time, const TokenTime* baseline) {
  if (time.samplesMs.empty()) return;
  const bool scales = baseline != nullptr && !baseline->samplesMs.empty() && !time.baselineSamplesMs.empty();
  const double scale = scales ? median(baseline->samplesMs) / median(time.baselineSamplesMs) : 1;
  time.ms = scale * median(time.samplesMs);
  if (const auto ends = medianInterval(time.samplesMs)) time.interval = {scale * ends->low, scale * ends->high};
}

void summarise(CandidateResult& candidate, const CandidateResult* baseline, std::size_t rivals, Goal goal) {
  for (TokenTime* time : {&candidate.firstToken, &candidate.token}) {
    time->ms.reset();
    time->interval.reset();
  }
  candidate.meanMs.reset();
  candidate.verdict.reset();
  candidate.medianMs.reset();
  candidate.speedup.reset();
  candidate.speedupInterval.reset();
  candidate.stepsToRepay.reset();
  candidate.tiesWinner = false;
  if (candidate.samplesMs.empty() || (candidate.status != Status::Ok && candidate.status != Status::Pending)) return;
  const double scale = scaleOf(candidate, baseline);
  candidate.medianMs = scale * median(candidate.samplesMs);
  if (!candidate.meanSamplesMs.empty()) candidate.meanMs = scale * mean(candidate.meanSamplesMs);
  summarise(candidate.firstToken, baseline != nullptr ? &baseline->firstToken : nullptr);
  summarise(candidate.token, baseline != nullptr ? &baseline->token : nullptr);
  const bool screened = candidate.wasOnlyScreened();
  if (&candidate == baseline) {
    candidate.verdict = Verdict::Baseline;
    candidate.speedup = 1;
  } else if (const auto speedup = jobSpeedup(candidate, goal, screened ? 1 : rivals)) {
    candidate.verdict = candidate.has(kLostLeadCode) ? Verdict::Tie : speedup->verdict;
    candidate.speedup = speedup->ratio;
    candidate.speedupInterval = speedup->interval;
  } else if (const Rounds own = Rounds::of(candidate, goal);
             screened ? !own.mediansMs.empty() : isFarSlower(candidate, goal)) {
    if (!screened) candidate.verdict = Verdict::Slower;
    candidate.speedup = median(Rounds::ofBaselineBeside(candidate, goal).mediansMs) / median(own.mediansMs);
  }
}

void addStepsToRepay(CandidateResult& candidate, const CandidateResult& baseline, const RunResult& result) {
  const double extraSeconds = candidate.compileSeconds.value_or(0) - baseline.compileSeconds.value_or(0);
  if (candidate.verdict != Verdict::Faster || extraSeconds <= 0) return;
  const double savedMs = result.objective.isAboutAToken() ? baseline.stepMs().value_or(0) - *candidate.stepMs()
                                                          : *candidate.stepMs() * (*candidate.speedup - 1);
  if (savedMs <= 0) return;
  candidate.stepsToRepay = static_cast<std::int64_t>(std::ceil(extraSeconds * 1000 / savedMs));
}

/// Why the baseline's win is inconclusive, as a sentence; empty if it is conclusive.
std::string openQuestion(const RunResult& result, const CandidateResult& baseline) {
  if (result.objective.goal == Goal::Memory) return {};
  for (const CandidateResult& one : result.candidates) {
    if (&one == &baseline || !one.speedup || excessOf(result, one) > 0) continue;
    if (one.has(kUnconfirmedCode)) return fmt::format("{} was ahead, but could not be measured again.", one.name);
    if (whyIneligible(result, one)) continue;
    if (one.wasDisturbed()) return fmt::format("The machine was busy or throttled while {} was timed.", one.name);
    const auto interval = one.confirmation ? one.confirmation->interval : one.speedupInterval;
    if (one.verdict == Verdict::Tie && !one.wasOnlyScreened() && interval->high >= kClearGain) {
      return fmt::format("The times are too noisy: {} may still be {}× as fast.", one.name,
                         formatRatio(interval->high));
    }
  }
  return {};
}

std::ptrdiff_t differenceCount(const Settings& a, const Settings& b) {
  std::ptrdiff_t count = 0;
  for (const Field& field : settingsFields()) {
    const Value& ours = a.valueAt(field.key);
    const Value& theirs = b.valueAt(field.key);
    if (!a.differsAt(field.key, b)) continue;
    // Each entry of a mapping, such as torch_config, is a setting of its own.
    const auto added =
        std::ranges::count_if(ours.entries(), [&](const auto& one) { return theirs[one.first] != one.second; });
    count += std::max<std::ptrdiff_t>(1, added);
  }
  return count;
}

}  // namespace

bool isAboutTime(const RunResult& result) {
  return result.objective.goal == Goal::Latency || result.objective.goal == Goal::Throughput ||
         result.objective.isAboutAToken();
}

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
    // A baseline whose settings did not take effect loses to a candidate that merely ties it.
    if (cannotBeToldApart(result, one, *baseline)) return baseline->fellBack();
    if (one.wasDisturbed() && one.verdict == Verdict::Faster && result.objective.goal != Goal::Memory &&
        (one.confirmation ? one.confirmation->interval : *one.speedupInterval).low < kClearGain)
      return false;
    return costOf(result, one) < costOf(result, *baseline);
  };
  const CandidateResult* best = nullptr;
  for (const CandidateResult& candidate : result.candidates) {
    if (contends(candidate) && (best == nullptr || costOf(result, candidate) < costOf(result, *best)))
      best = &candidate;
  }
  if (best == nullptr) return isEligible(result, *baseline) ? baseline : nullptr;

  const auto effort = [&](const CandidateResult& one) {
    return std::pair(differenceCount(one.settings, baseline->settings), costOf(result, one));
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
  const CandidateResult* baseline = result.find(result.baseline);
  for (CandidateResult& candidate : result.candidates) {
    summarise(candidate, baseline, rivals, result.objective.goal);
    addRates(candidate, result);
  }
  const CandidateResult* best = result.succeeded() && !withholdsWinner(result.conditions) ? leader(result) : nullptr;
  result.winner = best != nullptr ? std::optional(best->name) : std::nullopt;
  result.openQuestion = best != nullptr && best == baseline ? openQuestion(result, *baseline) : "";
  for (CandidateResult& candidate : result.candidates) {
    if (baseline != nullptr) addStepsToRepay(candidate, *baseline, result);
    candidate.tiesWinner = best != nullptr && &candidate != best && isEligible(result, candidate) &&
                           cannotBeToldApart(result, candidate, *best);
  }
  for (CandidateResult& candidate : result.candidates) candidate.onParetoFront = false;
  for (const CandidateResult* one : paretoFront(result))
    result.candidates[static_cast<std::size_t>(one - result.candidates.data())].onParetoFront = true;
}

}  // namespace tb
