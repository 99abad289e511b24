#include "core/tuning/turns.h"

#include <algorithm>
#include <cmath>
#include <random>

namespace tb {
namespace {

// A turn is long enough to outlast the switch between processes, and short enough for drift to hit all alike.
constexpr double kTurnSeconds = 0.05;
/// On a GPU it must also let the queue fill, and the clock settle under the power cap.
constexpr double kRunSeconds = 0.2;
constexpr int kMostPassesInTurn = 500;
/// A shorter pass would feel the caches that the previous turn left cold.
constexpr double kColdPassSeconds = 0.25;
/// A shorter pass would feel its start from an empty queue.
constexpr double kIdleStartSeconds = 2;
/// Of an interval, relative to the speed-up.
constexpr double kTightWidth = 0.02;

}  // namespace

Turn Turn::of(double passSeconds, bool runsAhead) {
  const double seconds = runsAhead ? kRunSeconds : kTurnSeconds;
  const int passes = static_cast<int>(std::clamp<double>(std::ceil(seconds / passSeconds), 1, kMostPassesInTurn));
  return {passes, passSeconds < (runsAhead ? kIdleStartSeconds : kColdPassSeconds) ? 1 + passes / 5 : 0};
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
  return static_cast<int>(std::clamp<double>(std::ceil(budgetSeconds * done / seconds()), fewest, kMostRounds));
}

}  // namespace tb
