#include "core/tuning/turns.h"

#include <cmath>
#include <numeric>
#include <random>

namespace tb {
namespace {

// A turn is long enough to outlast the switch between processes, and short enough for drift to hit all alike.
constexpr double kTurnSeconds = 0.05;
constexpr int kMostPassesInTurn = 500;
/// A shorter pass would feel the caches that the previous turn left cold.
constexpr double kColdPassSeconds = 0.25;
/// Of an interval, relative to the speed-up.
constexpr double kTightWidth = 0.02;

}  // namespace

std::vector<double> Player::takeTurn() const {
  const int passes = static_cast<int>(std::clamp<double>(std::ceil(kTurnSeconds / passSeconds), 1, kMostPassesInTurn));
  return trial->time(passes, passSeconds < kColdPassSeconds ? 1 + passes / 5 : 0);
}

std::vector<std::size_t> shuffled(std::vector<std::size_t> indices) {
  thread_local std::mt19937 random;  // any seed will do: the order need only be independent of the machine's noise
  std::shuffle(indices.begin(), indices.end(), random);
  return indices;
}

std::vector<double> playRound(const std::vector<const Player*>& players) {
  std::vector<std::size_t> order(players.size());
  std::iota(order.begin(), order.end(), 0);
  std::vector<double> turnsMs(players.size());
  for (const std::size_t index : shuffled(order)) turnsMs[index] = median(players[index]->takeTurn());
  return turnsMs;
}

bool isTight(double ratio, const Interval& interval) {
  return interval.high - interval.low <= kTightWidth * ratio;
}

int Stopwatch::plannedRounds(int done, double budgetSeconds, int fewest) const {
  return static_cast<int>(std::clamp<double>(std::ceil(budgetSeconds * done / seconds()), fewest, kMostRounds));
}

}  // namespace tb
