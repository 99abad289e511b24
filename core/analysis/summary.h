#pragma once

#include <map>
#include <string>
#include <vector>

#include "core/analysis/totals.h"
#include "core/document/value.h"

namespace tb {

struct TraceSummary {
  std::map<std::string, std::int64_t> slicesByCategory;
  std::int64_t kernelCount = 0;
  Nanoseconds kernelTime = 0;
  std::map<std::string, Nanoseconds> busyByDevice;  // the union of kernels, copies and memsets
  Nanoseconds busy = 0;                             // summed over devices
  Nanoseconds gpuSpan = 0;
  std::int64_t activitiesWithoutLaunch = 0;
  std::vector<Total> kernels;
  std::vector<Total> operators;
};

TraceSummary summarize(const Trace& trace);

/// For `trace summary --json`, with the `top` largest kernels and operators.
Value toValue(const Trace& trace, const TraceSummary& summary, std::size_t top);

}  // namespace tb
