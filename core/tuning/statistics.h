#pragma once

#include <optional>
#include <vector>

#include "core/results/result.h"

namespace tb {

/// A gap below this is a tie however certain it is: two processes with equal settings differ by about as much.
inline constexpr double kSmallestGap = 0.02;

/// The values must not be empty.
double median(std::vector<double> values);

/// The sign test's interval for the median, at 95% or a little more. It assumes no distribution, so outliers cannot
/// widen it. Empty for fewer than six values, which cannot reach that confidence.
std::optional<Interval> medianInterval(std::vector<double> values);

struct Speedup {
  double ratio = 1;
  Interval interval;
  Verdict verdict = Verdict::Tie;
};

/// From times taken in the same rounds, so that drift cancels. Empty if there are too few.
std::optional<Speedup> pairedSpeedup(const std::vector<double>& referenceMs, const std::vector<double>& candidateMs);

}  // namespace tb
