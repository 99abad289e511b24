#pragma once

#include <string>

#include "core/trace/analysis/gpu_time.h"

namespace tb {

/// What the host was doing while the GPUs waited for it, summed over them. The parts can overlap.
struct HostWaits {
  struct Cause {
    Nanoseconds time = 0;
    SliceIndex slice = kNoSlice;  // that explains most
  };

  Cause profiling;
  Cause loadingData;
  Cause compiling;
  Cause allocating;
  Cause afterSyncs;             // in gaps after an operator synchronised with the GPU
  Nanoseconds inLongGaps = 0;   // in gaps of 1 ms or more, too long to be launch overhead
  std::string syncingOperator;  // the operator that caused most of afterSyncs
  TimeRange longestGap;
  TimeRange longestShortGap;
};

HostWaits explainHostWaits(const Trace& trace, const std::vector<DeviceTime>& devices,
                           const std::vector<SliceIndex>& syncCalls);

}  // namespace tb
