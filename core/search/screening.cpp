#include "core/search/screening.h"

#include <cmath>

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
  contestants_.size();
  contestants_.admit(baseline_);
  record_[baseline_].schedule = kScreening;
  for (int turn = 0; turn < kBaselineTurns; ++turn)
    record_[baseline_].samplesMs.push_back(contestants_.timeTurn(baseline_));
  if (record_.result().objective.mostLatencyMs) contestants_.measureLatency(baseline_);
  followUp_.glanceAt(baseline_, contestants_.lineup().use(baseline_));
  contestants_.lineup().end(baseline_);  // the profiler has slowed it for good
}

void Screening::lookAt(const std::vector<std::size_t>& indices, double bestSpeedup) {
  for (auto next = indices.begin(); next != indices.end(); ++next) {
    record_[*next].schedule = kScreening;
    while (!time({next, indices.end()}, bestSpeedup)) {
    }
    contestants_.lineup().end(*next);
    if (record_[*next].status == Status::Pending) record_[*next].status = Status::Ok;
    record_.save();
  }
}

bool Screening::time(const std::vector<std::size_t>& waiting, double bestSpeedup) {
  const std::size_t index = waiting.front();
  Lineup& lineup = contestants_.lineup();
  CandidateResult& candidate = record_[index];
  candidate.samplesMs.clear();
  candidate.baselineSamplesMs.clear();
  std::size_t running = baseline_;
  try {
    if (lineup.seating(index) != Seating::Shared) lineup.keepOnly({baseline_});
    if (lineup.seating(index) != Seating::Alone) contestants_.admit(baseline_);
    const bool besideBaseline = contestants_.haveRoomFor(index);
    if (!besideBaseline) lineup.keepOnly({});
    running = index;
    if (besideBaseline) contestants_.prepareTogether(waiting, HUGE_VAL);
    contestants_.admit(index);
    if (candidate.status != Status::Pending) return true;
    for (int round = 0; round < kMostScreeningRounds && !isOutOfReach(candidate, bestSpeedup); ++round) {
      record_.report({candidate.name, "screening", round, kMostScreeningRounds});
      // Alone, it can only be held against an earlier time. The final comparison does better.
      running = baseline_;
      const double baselineMs =
          besideBaseline ? contestants_.timeTurn(baseline_) : median(record_[baseline_].samplesMs);
      running = index;
      candidate.samplesMs.push_back(contestants_.timeTurn(index));
      candidate.baselineSamplesMs.push_back(baselineMs);
    }
    if (record_.result().objective.mostLatencyMs) contestants_.measureLatency(index);
    contestants_.takeEvidence(index, lineup.use(index).evidence());
    followUp_.glanceAt(index, lineup.use(index));
  } catch (const Crowded&) {
    return false;
  } catch (const TrialFailure& failure) {
    if (contestants_.blameCompany(running, failure)) return false;
    if (running == baseline_) throw;
    record_.fail(index, failure);
  }
  return true;
}

}  // namespace tb
