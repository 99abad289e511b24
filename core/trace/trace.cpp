#include "core/trace/trace.h"

#include <algorithm>

namespace tb {

std::vector<SliceIndex> Trace::linked(SliceIndex slice) const {
  std::vector<SliceIndex> found;
  const bool fromCall = kind[slice] == SliceKind::ApiCall;
  if (correlation[slice] == kNoCorrelation || (!fromCall && !isGpuActivity(kind[slice]))) return found;
  for (SliceIndex other = 0; other < size(); ++other) {
    if (correlation[other] != correlation[slice]) continue;
    if (fromCall ? isGpuActivity(kind[other]) : kind[other] == SliceKind::ApiCall) found.push_back(other);
  }
  return found;
}

TimeRange Trace::typicalStep() const {
  if (steps.empty()) return range;
  std::vector<Step> sorted = steps;
  std::sort(sorted.begin(), sorted.end(),
            [](const Step& a, const Step& b) { return a.range.length() < b.range.length(); });
  return sorted[sorted.size() / 2].range;
}

}  // namespace tb
