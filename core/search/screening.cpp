#include "core/search/screening.h"

#include <cmath>

#include "core/measure/verdict/job_speedup.h"

namespace tb {
namespace {

constexpr int kBaselineTurns = 3;
constexpr int kMinScreeningRounds = 2;
constexpr int kMaxScreeningRounds = 12;

/// Whether even its best round is well behind `bestSpeedup`. The margin starts wide, as a stall can spoil a few rounds.
bool isOutOfReach(const CandidateResult& candidate, double bestSpeedup, Goal goal) {
  const std::vector<double> own = Rounds::of(candidate, goal).mediansMs;
  const std::vector<double> baseline = Rounds::ofBaselineBeside(candidate, goal).mediansMs;
  const std::size_t rounds = own.size();
  double best = 0;
  for (std::size_t round = 0; round < rounds; ++round) best = std::max(best, baseline[round] / own[round]);
  return rounds >= kMinScreeningRounds && best * (1 + 0.5 / static_cast<double>(rounds)) < bestSpeedup;
}

/// Whether its whole interval is well ahead of `bestSpeedup`. The final times it afresh anyway.
bool isClearlyAhead(const CandidateResult& candidate, double bestSpeedup, Goal goal) {
  const auto speedup = jobSpeedup(candidate, goal);
  return speedup && speedup->interval.low > kDecisiveGap * bestSpeedup;
}

}  // namespace

void Screening::lookAtBaseline() {
  pool_.size();
  pool_.startAndCheck(baseline_);
  record_[baseline_].schedule = kScreening;
  for (int turn = 0; turn < kBaselineTurns; ++turn) addRound(record_[baseline_], pool_.timeTurn(baseline_), nullptr);
  if (record_.result().objective.mostLatencyMs) pool_.measureLatency(baseline_);
  followUp_.profileBrieflyAt(baseline_, pool_.scheduler().use(baseline_));
  pool_.scheduler().end(baseline_);  // the profiler has slowed the process permanently
}

void Screening::lookAt(const std::vector<std::size_t>& indices, double bestSpeedup) {
  for (auto next = indices.begin(); next != indices.end(); ++next) {
    record_[*next].schedule = kScreening;
    while (!time({next, indices.end()}, bestSpeedup)) {
    }
    pool_.scheduler().end(*next);
    if (record_[*next].status == Status::Pending) record_[*next].status = Status::Ok;
    record_.save();
  }
}

bool Screening::time(const std::vector<std::size_t>& waiting, double bestSpeedup) {
  const std::size_t index = waiting.front();
  DeviceScheduler& scheduler = pool_.scheduler();
  CandidateResult& candidate = record_[index];
  candidate.clearRounds();
  std::size_t running = baseline_;
  try {
    if (scheduler.seating(index) != Isolation::Shared) scheduler.keepOnly({baseline_});
    if (scheduler.seating(index) != Isolation::Alone) pool_.startAndCheck(baseline_);
    const bool besideBaseline = pool_.haveRoomFor(index);
    if (!besideBaseline) scheduler.keepOnly({});
    running = index;
    if (besideBaseline) pool_.prepareTogether(waiting, HUGE_VAL);
    pool_.startAndCheck(index);
    if (candidate.status != Status::Pending) return true;
    const Goal goal = record_.result().objective.goal;
    std::size_t disturbed = 0;
    for (int round = 0; round < kMaxScreeningRounds && !isOutOfReach(candidate, bestSpeedup, goal); ++round) {
      if (round >= kMinScreeningRounds && (!hasTime_() || isClearlyAhead(candidate, bestSpeedup, goal))) break;
      record_.report({candidate.name, "screening", round, kMaxScreeningRounds});
      // If the baseline does not fit beside it, use the baseline's earlier times. The final pairs them properly.
      running = baseline_;
      const TurnTimes baseline = besideBaseline ? pool_.timeTurn(baseline_) : TurnTimes::ofRounds(record_[baseline_]);
      running = index;
      const TurnTimes own = pool_.timeTurn(index);
      addRound(candidate, own, &baseline);
      disturbed += baseline.disturbed || own.disturbed ? 1 : 0;
    }
    if (2 * disturbed > candidate.samplesMs.size()) record_.addFindings(index, {noteBusyMachine()});
    if (record_.result().objective.mostLatencyMs) pool_.measureLatency(index);
    pool_.recordCompileFacts(index, scheduler.use(index).evidence());
    followUp_.profileBrieflyAt(index, scheduler.use(index));
  } catch (const RetryIsolated&) {
    return false;
  } catch (const TrialFailure& failure) {
    if (pool_.isolateIfContended(running, failure)) return false;
    if (running == baseline_) throw;
    record_.fail(index, failure);
  }
  return true;
}

}  // namespace tb
