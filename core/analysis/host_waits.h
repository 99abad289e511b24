#pragma once

#include <string>

#include "core/analysis/gpu_time.h"

namespace tb {

/// What the host was doing while the GPUs waited for it, summed over them. The parts can overlap.
struct HostWaits {
  Nanoseconds loadingData = 0;
  Nanoseconds compiling = 0;
  Nanoseconds allocating = 0;
  Nanoseconds afterSyncs = 0;   // in gaps that an operator caused by waiting for the GPU to run dry
  Nanoseconds inLongGaps = 0;   // of a millisecond or more: too long to be the cost of a launch
  std::string syncingOperator;  // the one before most of afterSyncs
  TimeRange longestGap;
};

HostWaits explainHostWaits(const Trace& trace, const std::vector<DeviceTime>& devices,
                           const std::vector<SliceIndex>& syncCalls);

}  // namespace tb
