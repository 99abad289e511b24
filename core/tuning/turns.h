#pragma once

#include <chrono>
#include <vector>

#include "core/tuning/runner.h"
#include "core/tuning/statistics.h"

namespace tb {

inline constexpr int kFewestRounds = 10;
inline constexpr int kRoundsBeforeSettling = 20;
inline constexpr int kMostRounds = 100;

/// A trial that has been prepared.
struct Player {
  std::unique_ptr<Trial> trial;
  double passSeconds = 0;

  /// The steps of one turn, in milliseconds.
  std::vector<double> takeTurn() const;
};

std::vector<std::size_t> shuffled(std::vector<std::size_t> indices);

/// One turn for each, in random order. Gives their median steps in the order of `players`.
std::vector<double> playRound(const std::vector<const Player*>& players);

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
