#pragma once

#include <string>
#include <vector>

#include "core/trace/analysis/scope.h"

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
  std::vector<LaunchTotal> byCall;  // most frequent first
  std::int64_t activitiesWithoutLaunch = 0;
  std::int64_t kernels = 0;
  Nanoseconds kernelTime = 0;
  std::int64_t graphKernels = 0;
  Nanoseconds graphKernelTime = 0;
  std::int64_t wholeGraphs = 0;  // recorded without their kernels

  /// The fraction of kernels that ran from CUDA graphs. Empty if there are no kernels, or some were not recorded.
  std::optional<double> graphShare() const;
};

Launches launchesIn(const Trace& trace, const Scope& scope);
/// Whether any API call launches a kernel, recorded or not.
bool launchesKernels(const Trace& trace);

/// Totals for the synchronising API calls that share a name and an operator.
struct HostSync {
  std::string call;
  std::string operation;  // the outermost aten operator around them; may be empty
  std::int64_t count = 0;
  Nanoseconds total = 0;
  SliceIndex longest = kNoSlice;
};

/// Finds the calls that block on a GPU: explicit waits, blocking copies, and copies to pageable memory.
std::vector<SliceIndex> syncCallsIn(const Trace& trace, const Scope& scope);
/// Groups synchronising calls by name and operator, longest total first.
std::vector<HostSync> groupSyncs(const Trace& trace, const std::vector<SliceIndex>& calls);

}  // namespace tb
