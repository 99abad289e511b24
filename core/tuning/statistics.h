#pragma once

#include <optional>
#include <vector>

#include "core/results/result.h"

namespace tb {

/// A gap below this is a tie however certain it is: two processes with equal settings differ by about as much.
inline constexpr double kSmallestGap = 0.02;

/// The values must not be empty.
double median(std::vector<double> values);

/// The smallest value that this share of them does not exceed. They must not be empty.
double percentile(std::vector<double> values, double share);

/// The sign test's interval for the median. It assumes no distribution, so outliers cannot widen it. With 95%
/// confidence or a little more, `together` such intervals all hold at once (Bonferroni). Empty for fewer than
/// fewestSamples().
std::optional<Interval> medianInterval(std::vector<double> values, std::size_t together = 1);
int fewestSamples(std::size_t together);

struct Speedup {
  double ratio = 1;
  Interval interval;
  Verdict verdict = Verdict::Tie;
};

/// From times taken in the same rounds, so that drift cancels. Empty if there are too few.
std::optional<Speedup> pairedSpeedup(const std::vector<double>& referenceMs, const std::vector<double>& candidateMs,
                                     std::size_t together = 1);

}  // namespace tb
