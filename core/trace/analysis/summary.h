#pragma once

#include <map>
#include <stop_token>
#include <string>
#include <vector>

#include "core/trace/analysis/bottleneck.h"
#include "core/trace/analysis/host_waits.h"
#include "core/trace/analysis/launches.h"
#include "core/trace/analysis/time_split.h"
#include "core/trace/analysis/totals.h"

namespace tb {

/// The times that the bottleneck is judged on: those of the scope or, for a whole trace with steps, of the steps.
struct TypicalTime {
  Scope scope;
  std::vector<DeviceTime> devices;
  TimeSplit split;
};

/// The everyday analyses of one scope. Diffs and most tables are made from it without going through the slices again.
struct TraceSummary {
  Scope scope;
  std::map<std::string, std::int64_t> slicesByCategory;  // of the whole trace
  Nanoseconds gpuSpan = 0;                               // over all devices
  std::vector<DeviceTime> devices;
  TypicalTime typical;
  std::vector<Nanoseconds> busyByStep;
  Launches launches;
  std::vector<SliceIndex> syncCalls;
  std::vector<HostSync> syncs;
  std::vector<RankLoad> ranks;
  std::vector<Total> classes;
  std::vector<Total> kernels;  // with copies and memsets
  std::vector<Total> operators;
  std::vector<Total> modules;
  std::vector<Total> ranges;
  HostWaits hostWaits;  // in the typical scope
  Bottleneck bottleneck;
};

/// Runs them on the scope, on all cores. Throws Cancelled.
TraceSummary summarize(const Trace& trace, const Scope& scope, const std::stop_token& stop = {});
inline TraceSummary summarize(const Trace& trace) {
  return summarize(trace, Scope::whole(trace));
}

/// "2,700 kernels, 5% of them from graphs · median launch delay 12.0 µs · 24 host syncs, 1.20 ms".
std::string describeLaunches(const TraceSummary& summary);

}  // namespace tb
