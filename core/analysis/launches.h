#pragma once

#include <string>
#include <vector>

#include "core/analysis/scope.h"

namespace tb {

/// API calls that queued GPU work. The delay is from a call's end to the start of its first activity, and at least 0.
struct LaunchTotal {
  std::string call;
  std::int64_t count = 0;
  std::int64_t activities = 0;
  Nanoseconds hostTime = 0;
  Nanoseconds gpuTime = 0;
  Nanoseconds delay = 0;
  Nanoseconds medianDelay = 0;
  Nanoseconds longestDelay = 0;
  SliceIndex mostDelayed = kNoSlice;
};

struct Launches {
  LaunchTotal all;
  std::vector<LaunchTotal> byCall;  // most first
  std::int64_t activitiesWithoutLaunch = 0;
  std::int64_t kernels = 0;
  Nanoseconds kernelTime = 0;
  std::int64_t graphKernels = 0;
  Nanoseconds graphKernelTime = 0;
  std::int64_t wholeGraphs = 0;  // recorded without their kernels

  /// Of the kernels, by count. Empty if there are none, or some were not recorded.
  std::optional<double> graphShare() const;
};

Launches launchesIn(const Trace& trace, const Scope& scope);

/// The calls of one name in which a thread waits for a GPU, from one operator.
struct HostSync {
  std::string call;
  std::string operation;  // the outermost aten operator around them; may be empty
  std::int64_t count = 0;
  Nanoseconds total = 0;
  SliceIndex longest = kNoSlice;
};

/// Explicit waits, blocking copies, and copies to pageable memory, which block too.
std::vector<SliceIndex> syncCallsIn(const Trace& trace, const Scope& scope);
/// Longest first.
std::vector<HostSync> groupSyncs(const Trace& trace, const std::vector<SliceIndex>& calls);

}  // namespace tb
