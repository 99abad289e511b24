#pragma once

#include <string>

#include "core/trace/analysis/gpu_time.h"

namespace tb {

/// What the host was doing while the GPUs waited for it, summed over them. The parts can overlap.
struct HostWaits {
  Nanoseconds profiling = 0;
  Nanoseconds loadingData = 0;
  Nanoseconds compiling = 0;
  Nanoseconds allocating = 0;
  Nanoseconds afterSyncs = 0;   // in gaps after an operator synchronised with the GPU
  Nanoseconds inLongGaps = 0;   // in gaps of 1 ms or more, too long to be launch overhead
  std::string syncingOperator;  // the operator that caused most of afterSyncs
  TimeRange longestGap;
};

HostWaits explainHostWaits(const Trace& trace, const std::vector<DeviceTime>& devices,
                           const std::vector<SliceIndex>& syncCalls);

}  // namespace tb
