#pragma once

#include <chrono>
#include <vector>

#include "core/tuning/statistics.h"

namespace tb {

inline constexpr int kFewestRounds = 10;
inline constexpr int kRoundsBeforeSettling = 20;
inline constexpr int kMostRounds = 100;

/// How many passes over the samples make one turn.
struct Turn {
  int passes = 1;
  int discarded = 0;  // before those

  static Turn of(double passSeconds, bool runsAhead);
};

std::vector<std::size_t> shuffled(std::vector<std::size_t> indices);

/// Timing ends on precision, never on who leads, which would bias the test.
bool isTight(double ratio, const Interval& interval);

class Stopwatch {
 public:
  double seconds() const { return std::chrono::duration<double>(std::chrono::steady_clock::now() - start_).count(); }
  /// How many rounds fit in the budget, at the pace of those done since it started.
  int plannedRounds(int done, double budgetSeconds, int fewest = kFewestRounds) const;

 private:
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
};

}  // namespace tb
