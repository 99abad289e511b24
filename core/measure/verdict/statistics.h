#pragma once

#include <optional>
#include <vector>

#include "core/base/averages.h"
#include "core/results/result.h"

namespace tb {

/// A relative gap below this is a tie, however significant: two processes with equal settings differ by about as much.
inline constexpr double kSmallestGap = 0.02;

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

Speedup judged(double ratio, Interval interval);

/// The median of the per-round time ratios, paired so that drift cancels. Empty if there are too few rounds.
std::optional<Speedup> pairedSpeedup(const std::vector<double>& referenceMs, const std::vector<double>& candidateMs,
                                     std::size_t together = 1);

}  // namespace tb
