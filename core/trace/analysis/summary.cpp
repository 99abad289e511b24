#include "core/trace/analysis/summary.h"

#include <algorithm>
#include <functional>

#include <fmt/core.h>

#include "core/base/error.h"
#include "core/base/text.h"
#include "core/base/units.h"
#include "core/trace/store/parallel.h"

namespace tb {
namespace {

Nanoseconds gpuSpanOf(const Trace& trace, const TraceSummary& summary) {
  if (trace.devices.empty()) return 0;
  if (summary.scope.kind != Scope::Kind::Whole) return lengthOf(summary.scope.gpu);
  TimeRange span{trace.range.end, 0};
  for (std::size_t index = 0; index < trace.devices.size(); ++index) {
    const Nanoseconds begin = trace.start[trace.devices[index].activities.front()];
    span = {std::min(span.begin, begin), std::max(span.end, begin + summary.devices[index].time.span)};
  }
  return span.length();
}

TypicalTime timeIn(const Trace& trace, const Scope& scope, std::vector<DeviceTime> devices) {
  const TimeSplit split = splitTime(trace, scope, devices);
  return {scope, std::move(devices), split};
}

}  // namespace

TraceSummary summarize(const Trace& trace, const Scope& scope, const std::stop_token& stop) {
  TraceSummary summary;
  summary.scope = scope;
  const std::function<void()> tasks[] = {[&] { summary.operators = totalsByName(trace, SliceKind::Operator, scope); },
                                         [&] { summary.kernels = totalsByName(trace, SliceKind::Kernel, scope); },
                                         [&] { summary.classes = totalsByClass(trace, scope); },
                                         [&] { summary.modules = totalsByName(trace, SliceKind::Module, scope); },
                                         [&] { summary.ranges = totalsByName(trace, SliceKind::Annotation, scope); },
                                         [&] { summary.devices = deviceTimes(trace, scope); },
                                         [&] {
                                           if (scope.kind != Scope::Kind::Whole || trace.steps.empty()) return;
                                           const Scope steps = Scope::allSteps(trace);
                                           summary.typical = timeIn(trace, steps, deviceTimes(trace, steps));
                                         },
                                         [&] { summary.launches = launchesIn(trace, scope); },
                                         [&] {
                                           summary.syncCalls = syncCallsIn(trace, scope);
                                           summary.syncs = groupSyncs(trace, summary.syncCalls);
                                           summary.busyByStep = busyByStep(trace);
                                         }};
  inParallel(std::size(tasks), [&](std::size_t index) {
    if (stop.stop_requested()) throw Cancelled();
    tasks[index]();
  });

  if (const TimeSplit& split = summary.typical.split; split.total() <= split.idle)  // no steps, or no work in them
    summary.typical = timeIn(trace, scope, summary.devices);
  for (const Label& label : trace.labels) {
    if (label.kind != SliceKind::Instant && label.count > 0 && trace.strings[label.category] != kProfilerOverhead)
      summary.slicesByCategory[trace.strings[label.category]] += label.count;
  }
  summary.gpuSpan = gpuSpanOf(trace, summary);
  summary.ranks = rankLoads(trace, summary.typical.scope, summary.typical.devices);
  summary.hostWaits = explainHostWaits(trace, summary.typical.devices, summary.syncCalls);
  summary.bottleneck = findBottleneck(trace, summary);
  return summary;
}

std::string describeLaunches(const TraceSummary& summary) {
  const auto many = [](std::int64_t count, std::string_view noun) {
    return fmt::format("{} {}{}", formatExactCount(count), noun, count == 1 ? "" : "s");
  };
  const Launches& launches = summary.launches;
  Words parts{many(launches.kernels, "kernel")};
  if (launches.wholeGraphs > 0) parts.back() += " and " + many(launches.wholeGraphs, "whole graph");
  if (const auto share = launches.graphShare())
    parts.back() += *share == 0 ? ", none from graphs" : fmt::format(", {:.1f}% from graphs", *share * 100);
  if (launches.all.count > 0)
    parts.push_back("median launch delay " + formatDuration(static_cast<double>(launches.all.medianDelay)));
  Nanoseconds waited = 0;
  for (const HostSync& sync : summary.syncs) waited += sync.total;
  parts.push_back(summary.syncs.empty() ? "no host syncs"
                                        : many(std::ssize(summary.syncCalls), "host sync") + ", " +
                                              formatDuration(static_cast<double>(waited)));
  if (!summary.ranks.empty()) parts.push_back(summary.ranks.front().name + " is the slowest");
  return join(parts, " · ");
}

}  // namespace tb
