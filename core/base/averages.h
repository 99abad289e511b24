#pragma once

#include <vector>

namespace tb {

// The values must not be empty.

double mean(const std::vector<double>& values);
double median(std::vector<double> values);
/// The nearest-rank percentile, for a `share` from 0 to 1.
double percentile(std::vector<double> values, double share);

}  // namespace tb
