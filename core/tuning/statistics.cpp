#include "core/tuning/statistics.h"

#include <algorithm>
#include <cmath>

namespace tb {

double median(std::vector<double> values) {
  std::sort(values.begin(), values.end());
  return (values[(values.size() - 1) / 2] + values[values.size() / 2]) / 2;
}

std::optional<Interval> medianInterval(std::vector<double> values) {
  const auto count = static_cast<double>(values.size());
  // The largest rank r for which P(Binomial(count, 1/2) < r) is at most 2.5%. Logarithms keep 2^-count in range.
  std::size_t rank = 0;
  double logChance = -count * std::log(2.0);
  for (double tail = std::exp(logChance); tail <= 0.025; tail += std::exp(logChance)) {
    logChance += std::log((count - static_cast<double>(rank)) / static_cast<double>(rank + 1));
    ++rank;
  }
  if (rank == 0) return std::nullopt;
  std::sort(values.begin(), values.end());
  return Interval{values[rank - 1], values[values.size() - rank]};
}

std::optional<Speedup> pairedSpeedup(const std::vector<double>& referenceMs, const std::vector<double>& candidateMs) {
  std::vector<double> ratios(std::min(referenceMs.size(), candidateMs.size()));
  for (std::size_t round = 0; round < ratios.size(); ++round) ratios[round] = referenceMs[round] / candidateMs[round];
  const auto interval = medianInterval(ratios);
  if (!interval) return std::nullopt;
  Speedup speedup{median(ratios), *interval};
  if (interval->low > 1 && speedup.ratio > 1 + kSmallestGap) speedup.verdict = Verdict::Faster;
  if (interval->high < 1 && speedup.ratio < 1 / (1 + kSmallestGap)) speedup.verdict = Verdict::Slower;
  return speedup;
}

}  // namespace tb
