#include "core/measure/verdict/turns.h"

#include <algorithm>
#include <cmath>
#include <random>

namespace tb {
namespace {

// A turn is long enough to outlast the switch between processes, and short enough for drift to hit all alike.
constexpr double kTurnSeconds = 0.05;
/// On a GPU it must also let the queue fill, and the clock settle under the power cap.
constexpr double kRunSeconds = 0.2;
constexpr int kMaxPassesInTurn = 500;
/// Passes shorter than this get a lead-in, since the previous turn leaves the caches cold.
constexpr double kColdPassSeconds = 0.25;
/// The same threshold on a GPU, where a turn starts from an empty queue.
constexpr double kIdleStartSeconds = 2;
/// The width, relative to the speed-up, at which an interval is narrow enough.
constexpr double kTightWidth = 0.02;
/// A lead-in pass under this multiple of the median is put down to a cold start, and capped at the median.
constexpr double kColdFactor = 1.5;

}  // namespace

Turn Turn::of(double passSeconds, bool runsAhead) {
  const double seconds = runsAhead ? kRunSeconds : kTurnSeconds;
  const int passes = static_cast<int>(std::clamp<double>(std::ceil(seconds / passSeconds), 1, kMaxPassesInTurn));
  return {passes, passSeconds < (runsAhead ? kIdleStartSeconds : kColdPassSeconds) ? 1 + passes / 5 : 0};
}

TurnTimes TurnTimes::of(std::vector<double> passesMs, int discarded) {
  TurnTimes times{{passesMs.begin() + std::min<std::ptrdiff_t>(discarded, std::ssize(passesMs) - 1), passesMs.end()}};
  times.medianMs = median(times.stepsMs);
  for (std::size_t pass = 0; pass < passesMs.size() - times.stepsMs.size(); ++pass) {
    if (passesMs[pass] < kColdFactor * times.medianMs) passesMs[pass] = std::min(passesMs[pass], times.medianMs);
  }
  times.meanMs = mean(passesMs);
  return times;
}

TurnTimes TurnTimes::ofRounds(const CandidateResult& candidate) {
  TurnTimes times = of(candidate.samplesMs, 0);
  if (!candidate.token.samplesMs.empty()) {
    times.firstTokenMs = median(candidate.firstToken.samplesMs);
    times.tokenMs = median(candidate.token.samplesMs);
  }
  return times;
}

TurnTimes TurnTimes::judgedBy(Goal goal) const {
  TurnTimes judged = *this;
  const auto ms = goal == Goal::FirstToken ? firstTokenMs : goal == Goal::Token ? tokenMs : std::nullopt;
  if (ms) judged.medianMs = judged.meanMs = *ms;
  return judged;
}

void addRound(CandidateResult& candidate, const TurnTimes& own, const TurnTimes* baseline) {
  const auto addTokenTime = [&](TokenTime& time, std::optional<double> TurnTimes::* ms) {
    if (!(own.*ms) || (baseline != nullptr && !(baseline->*ms))) return;
    time.samplesMs.push_back(*(own.*ms));
    if (baseline != nullptr) time.baselineSamplesMs.push_back(*(baseline->*ms));
  };
  addTokenTime(candidate.firstToken, &TurnTimes::firstTokenMs);
  addTokenTime(candidate.token, &TurnTimes::tokenMs);
  candidate.samplesMs.push_back(own.medianMs);
  candidate.meanSamplesMs.push_back(own.meanMs);
  if (baseline == nullptr) return;
  candidate.baselineSamplesMs.push_back(baseline->medianMs);
  candidate.baselineMeanSamplesMs.push_back(baseline->meanMs);
}

Finding noteBusyMachine() {
  return {Finding::Weight::Note, std::string(kDisturbedCode),
          "The machine was busy: in too many rounds, its threads had to wait for a core.",
          "Measure again on an idle machine, or lower workload.threads."};
}

std::vector<std::size_t> shuffled(std::vector<std::size_t> indices) {
  thread_local std::mt19937 random;  // any seed will do: the order need only be independent of the machine's noise
  std::shuffle(indices.begin(), indices.end(), random);
  return indices;
}

bool isTight(double ratio, const Interval& interval) {
  return interval.high - interval.low <= kTightWidth * ratio;
}

int Stopwatch::plannedRounds(int done, double budgetSeconds, int fewest) const {
  return static_cast<int>(std::clamp<double>(std::ceil(budgetSeconds * done / seconds()), fewest, kMaxRounds));
}

}  // namespace tb
