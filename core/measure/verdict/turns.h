#pragma once

#include <chrono>
#include <vector>

#include "core/measure/verdict/statistics.h"

namespace tb {

inline constexpr int kMinRounds = 10;
inline constexpr int kRoundsBeforeSettling = 20;
inline constexpr int kMaxRounds = 100;
/// A leader is watched long enough to meet a cost that comes every 50 steps twice, and so to tell it from a stall.
inline constexpr std::int64_t kStepsToWatch = 100;
/// A lead whose whole interval is above this, well beyond the 2% that a verdict needs, takes no more rounds.
inline constexpr double kDecisiveGap = 1.05;

/// The length of a turn: one candidate's uninterrupted share of a round, in passes over the input samples.
struct Turn {
  int passes = 1;
  int discarded = 0;  // lead-in passes before those, left out of the median

  static Turn of(double passSeconds, bool runsAhead);
  double seconds(double passSeconds) const { return (passes + discarded) * passSeconds; }
};

/// The step times measured in one turn, in milliseconds.
struct TurnTimes {
  std::vector<double> stepsMs;  // after the lead-in
  double medianMs = 0;
  double meanMs = 0;  // includes lead-in spikes, or a cost that recurs once per turn could hide there
  std::int64_t steps = 0;
  bool disturbed = false;
  std::optional<double> firstTokenMs = {};  // this and tokenMs: medians, in generation
  std::optional<double> tokenMs = {};

  static TurnTimes of(std::vector<double> passesMs, int discarded);
  /// The median of each of a candidate's rounds so far, as if they were one turn.
  static TurnTimes ofRounds(const CandidateResult& candidate);
  /// A copy whose median and mean are those of the time that the goal is about.
  TurnTimes judgedBy(Goal goal) const;
};

/// Appends one round's times to a candidate, with the baseline's from that round. `baseline` is null for the baseline.
void addRound(CandidateResult& candidate, const TurnTimes& own, const TurnTimes* baseline);

Finding noteBusyMachine();

std::vector<std::size_t> shuffled(std::vector<std::size_t> indices);

/// Whether the interval is narrow enough to stop timing. Stopping on who leads instead would bias the test.
bool isTight(double ratio, const Interval& interval);

class Stopwatch {
 public:
  double seconds() const { return std::chrono::duration<double>(std::chrono::steady_clock::now() - start_).count(); }
  /// How many rounds fit in the budget, at the pace of those done since it started.
  int plannedRounds(int done, double budgetSeconds, int fewest = kMinRounds) const;
  /// The seconds that the rest of the planned rounds will take at that pace; 0 before the first.
  double secondsFor(int done, int planned) const { return done > 0 ? seconds() * (planned - done) / done : 0; }

 private:
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
};

}  // namespace tb
