#include "core/search/screening.h"

#include "core/tuning/failure_findings.h"

namespace tb {
namespace {

constexpr int kBaselineTurns = 3;
constexpr int kMostScreeningRounds = 12;

/// From the second round on. The margin starts wide, as a stall can spoil a few.
bool isOutOfReach(const CandidateResult& candidate, double bestSpeedup) {
  const std::size_t rounds = candidate.samplesMs.size();
  double best = 0;
  for (std::size_t round = 0; round < rounds; ++round) {
    best = std::max(best, candidate.baselineSamplesMs[round] / candidate.samplesMs[round]);
  }
  return rounds >= 2 && best * (1 + 0.5 / static_cast<double>(rounds)) < bestSpeedup;
}

}  // namespace

void Screening::lookAtBaseline() {
  contestants_.admit(baseline_);
  record_[baseline_].schedule = kScreening;
  for (int turn = 0; turn < kBaselineTurns; ++turn)
    record_[baseline_].samplesMs.push_back(contestants_.timeTurn(baseline_));
  followUp_.glanceAt(baseline_, contestants_.trial(baseline_));
  contestants_.end(baseline_);  // the profiler has slowed it for good
}

void Screening::lookAt(std::size_t index, double bestSpeedup) {
  contestants_.admit(baseline_);
  record_[index].schedule = kScreening;
  if (!contestants_.haveRoom() || !time(index, bestSpeedup, true)) {
    contestants_.endAll();
    time(index, bestSpeedup, false);
  }
  contestants_.end(index);
  if (record_[index].status == Status::Pending) record_[index].status = Status::Ok;
  record_.save();
}

bool Screening::time(std::size_t index, double bestSpeedup, bool besideBaseline) {
  CandidateResult& candidate = record_[index];
  candidate.samplesMs.clear();
  candidate.baselineSamplesMs.clear();
  bool baselinesTurn = false;
  try {
    contestants_.admit(index);
    if (candidate.status != Status::Pending) return true;
    for (int round = 0; round < kMostScreeningRounds && !isOutOfReach(candidate, bestSpeedup); ++round) {
      record_.report({candidate.name, "screening", round, kMostScreeningRounds});
      // Alone, it can only be held against an earlier time. The final comparison does better.
      baselinesTurn = true;
      const double baselineMs =
          besideBaseline ? contestants_.timeTurn(baseline_) : median(record_[baseline_].samplesMs);
      baselinesTurn = false;
      candidate.samplesMs.push_back(contestants_.timeTurn(index));
      candidate.baselineSamplesMs.push_back(baselineMs);
    }
    contestants_.takeEvidence(index, contestants_.trial(index).evidence());
    followUp_.glanceAt(index, contestants_.trial(index));
  } catch (const TrialFailure& failure) {
    if (besideBaseline && lackedMemory(failure)) return false;
    if (baselinesTurn) throw;
    record_.fail(index, failure);
  }
  return true;
}

}  // namespace tb
