#include "core/measure/verdict/statistics.h"

#include <algorithm>
#include <cmath>

namespace tb {
namespace {

constexpr double kTail = 0.025;

}  // namespace

int fewestSamples(std::size_t together) {
  return static_cast<int>(std::ceil(-std::log2(kTail / static_cast<double>(together))));
}

std::optional<Interval> medianInterval(std::vector<double> values, std::size_t together) {
  const auto count = static_cast<double>(values.size());
  // The largest rank r for which P(Binomial(count, 1/2) < r) is within its share. Logarithms keep 2^-count in range.
  std::size_t rank = 0;
  double logChance = -count * std::log(2.0);
  for (double tail = std::exp(logChance); tail <= kTail / static_cast<double>(together); tail += std::exp(logChance)) {
    logChance += std::log((count - static_cast<double>(rank)) / static_cast<double>(rank + 1));
    ++rank;
  }
  if (rank == 0) return std::nullopt;
  std::sort(values.begin(), values.end());
  return Interval{values[rank - 1], values[values.size() - rank]};
}

std::optional<Speedup> pairedSpeedup(const std::vector<double>& referenceMs, const std::vector<double>& candidateMs,
                                     std::size_t together) {
  std::vector<double> ratios(std::min(referenceMs.size(), candidateMs.size()));
  for (std::size_t round = 0; round < ratios.size(); ++round) ratios[round] = referenceMs[round] / candidateMs[round];
  const auto interval = medianInterval(ratios, together);
  if (!interval) return std::nullopt;
  return judged(median(ratios), *interval);
}

Speedup judged(double ratio, Interval interval) {
  Speedup speedup{ratio, interval};
  if (interval.low > 1 && ratio > 1 + kSmallestGap) speedup.verdict = Verdict::Faster;
  if (interval.high < 1 && ratio < 1 / (1 + kSmallestGap)) speedup.verdict = Verdict::Slower;
  return speedup;
}

}  // namespace tb
