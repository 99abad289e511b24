#include "core/measure/verdict/job_speedup.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

namespace tb {
namespace {

/// Significance thresholds, in standard errors. Chance exceeds each about once in a thousand times.
constexpr double kCertainTrend = 3.3;
constexpr double kCertainCost = 3;
constexpr double kMinSlowing = 1.03;
/// A slowdown is levelling off if its rise into the last third of the rounds is under this share of the rise before.
constexpr double kLastingShare = 0.3;
/// A loss of total time that counts even if it may have been a single stall.
constexpr double kGrossLoss = 0.15;

std::vector<double> part(const std::vector<double>& values, std::ptrdiff_t index, std::ptrdiff_t parts) {
  return {values.begin() + std::ssize(values) * index / parts,
          values.begin() + std::ssize(values) * (index + 1) / parts};
}

/// Whether the values have a significant upward trend, by the Mann-Kendall test.
bool rises(const std::vector<double>& values) {
  double score = 0;
  for (auto one = values.begin(); one != values.end(); ++one) {
    for (auto later = one + 1; later != values.end(); ++later) score += *later > *one ? 1 : *later < *one ? -1 : 0;
  }
  const auto count = static_cast<double>(values.size());
  return score > kCertainTrend * std::sqrt(count * (count - 1) * (2 * count + 5) / 18);
}

void findTrend(const Rounds& reference, const Rounds& candidate, JobSpeedup& speedup) {
  std::vector<double> costs = candidate.mediansMs;
  for (std::size_t round = 0; round < costs.size(); ++round) costs[round] /= reference.mediansMs[round];
  const double first = median(part(costs, 0, 3));
  const double middle = median(part(costs, 1, 3));
  const double last = median(part(costs, 2, 3));
  speedup.slowed = last > kMinSlowing * first && rises(costs);
  speedup.keepsSlowing =
      speedup.slowed && last - middle > kLastingShare * (middle - first) && rises(candidate.mediansMs);
}

/// Whether the gaps, without the largest, sum to over `least` and over the noise, estimated from the negative ones.
bool recur(const std::vector<double>& gaps, double least) {
  const double rest = std::reduce(gaps.begin(), gaps.end()) - std::ranges::max(gaps);
  double squares = 0;
  for (const double gap : gaps) squares += gap < 0 ? gap * gap : 0;
  return rest > least && rest > kCertainCost * std::sqrt(2 * squares);
}

/// The ratio of the total times, with a confidence interval by the delta method.
Ratio ofTotals(const std::vector<double>& referenceMs, const std::vector<double>& candidateMs, std::size_t together) {
  const double ratio = mean(referenceMs) / mean(candidateMs);
  double squares = 0;
  for (std::size_t round = 0; round < referenceMs.size(); ++round)
    squares += std::pow(referenceMs[round] - ratio * candidateMs[round], 2);
  const auto count = static_cast<double>(referenceMs.size());
  const double quantile = 2.3 + 0.4 * std::log(static_cast<double>(together));  // conservative t, for 10+ rounds
  const double width = std::exp(quantile * std::sqrt(squares / (count - 1) / count) / mean(referenceMs));
  return {ratio, {ratio / width, ratio * width}};
}

void correctForTotals(const Rounds& reference, const Rounds& candidate, std::size_t together, JobSpeedup& speedup) {
  // How much longer each of the candidate's rounds took than the median speed-up predicts.
  std::vector<double> losses = candidate.meansMs;
  for (std::size_t round = 0; round < losses.size(); ++round)
    losses[round] = losses[round] * speedup.ratio - reference.meansMs[round];
  const double total = std::reduce(reference.meansMs.begin(), reference.meansMs.end());
  const bool worse =
      std::reduce(losses.begin(), losses.end()) > kGrossLoss * total || recur(losses, kSmallestGap * total);
  for (double& loss : losses) loss = -loss;
  speedup.uneven = worse || recur(losses, kSmallestGap * total);
  if (!speedup.uneven) return;
  auto [ratio, interval] = ofTotals(reference.meansMs, candidate.meansMs, together);
  // Costs on one side can move the speed-up only one way.
  if (worse) interval.high = std::clamp(speedup.interval.high, ratio, interval.high);
  if (!worse) interval.low = std::clamp(speedup.interval.low, interval.low, ratio);
  static_cast<Speedup&>(speedup) = judged(ratio, interval);
}

const TokenTime* tokenTimeFor(const CandidateResult& candidate, Goal goal) {
  return goal == Goal::FirstToken ? &candidate.firstToken : goal == Goal::Token ? &candidate.token : nullptr;
}

}  // namespace

Rounds Rounds::of(const CandidateResult& candidate, Goal goal) {
  const TokenTime* time = tokenTimeFor(candidate, goal);
  return time != nullptr ? Rounds{time->samplesMs, time->samplesMs}
                         : Rounds{candidate.samplesMs, candidate.meanSamplesMs};
}

Rounds Rounds::ofBaselineBeside(const CandidateResult& candidate, Goal goal) {
  const TokenTime* time = tokenTimeFor(candidate, goal);
  return time != nullptr ? Rounds{time->baselineSamplesMs, time->baselineSamplesMs}
                         : Rounds{candidate.baselineSamplesMs, candidate.baselineMeanSamplesMs};
}

std::optional<JobSpeedup> jobSpeedup(const CandidateResult& candidate, Goal goal, std::size_t together) {
  return jobSpeedup(Rounds::ofBaselineBeside(candidate, goal), Rounds::of(candidate, goal), together);
}

bool isFarSlower(const CandidateResult& candidate, Goal goal) {
  const std::vector<double> own = Rounds::of(candidate, goal).mediansMs;
  const auto isTriple = [](double ms, double baselineMs) { return ms > 3 * baselineMs; };
  return own.size() >= 3 && std::ranges::equal(own, Rounds::ofBaselineBeside(candidate, goal).mediansMs, isTriple);
}

std::optional<JobSpeedup> speedupInSharedRounds(const CandidateResult& reference, const CandidateResult& candidate,
                                                Goal goal, std::size_t together) {
  const std::size_t count = std::min(reference.baselineSamplesMs.size(), candidate.baselineSamplesMs.size());
  const auto shared = [count](std::vector<double> ms) {
    ms.resize(std::min(count, ms.size()));
    return ms;
  };
  if (shared(reference.baselineSamplesMs) != shared(candidate.baselineSamplesMs)) return std::nullopt;
  const auto roundsOf = [&](const CandidateResult& one) {
    const Rounds all = Rounds::of(one, goal);
    return Rounds{shared(all.mediansMs), shared(all.meansMs)};
  };
  return jobSpeedup(roundsOf(reference), roundsOf(candidate), together);
}

std::optional<JobSpeedup> jobSpeedup(Rounds reference, Rounds candidate, std::size_t together) {
  const std::size_t count = candidate.mediansMs.size();
  const auto typical = pairedSpeedup(reference.mediansMs, candidate.mediansMs, together);
  if (!typical) return std::nullopt;
  JobSpeedup speedup{*typical};
  if (reference.mediansMs.size() != count || reference.meansMs.size() != count || candidate.meansMs.size() != count)
    return speedup;
  findTrend(reference, candidate, speedup);
  if (speedup.slowed && std::cmp_greater_equal(count / 2, fewestSamples(together))) {
    for (Rounds* side : {&reference, &candidate}) *side = {part(side->mediansMs, 1, 2), part(side->meansMs, 1, 2)};
    static_cast<Speedup&>(speedup) = *pairedSpeedup(reference.mediansMs, candidate.mediansMs, together);
  }
  correctForTotals(reference, candidate, together, speedup);
  return speedup;
}

}  // namespace tb
