#include "core/trace/analysis/findings/critical_path.h"

#include <algorithm>

namespace tb {
namespace {

/// Extends a union of ranges that come in order of their start, and returns how much that adds within `windows`.
Nanoseconds extend(Nanoseconds& end, TimeRange range, const std::vector<TimeRange>& windows) {
  const TimeRange fresh{std::max(range.begin, end), range.end};
  end = std::max(end, range.end);
  return lengthWithin(windows, fresh);
}

/// The times at which a device's host is blocked on a GPU, sorted and disjoint.
std::vector<TimeRange> blockedTimes(const Trace& trace, const Device& device, const std::vector<SliceIndex>& syncs) {
  constexpr Nanoseconds kClockSkew = 5000;  // a call can seem to return before the work that it waited for
  std::vector<TimeRange> calls;
  for (const SliceIndex call : syncs) {
    if (trace.processes[trace.trackOf(call).process].rank == trace.processes[device.process].rank)
      calls.push_back({trace.start[call], trace.end(call) + kClockSkew});
  }
  std::ranges::sort(calls, {}, &TimeRange::begin);
  std::vector<TimeRange> blocked;
  for (const TimeRange call : calls) {
    if (blocked.empty() || call.begin > blocked.back().end) blocked.push_back(call);
    blocked.back().end = std::max(blocked.back().end, call.end);
  }
  return blocked;
}

}  // namespace

CriticalPath::CriticalPath(const Trace& trace, const TraceSummary& summary)
    : trace_(trace), scope_(summary.typical.scope) {
  for (std::size_t index = 0; index < trace.devices.size(); ++index) {
    const Device& device = trace.devices[index];
    const std::vector<TimeRange> blocked = blockedTimes(trace, device, summary.syncCalls);
    std::vector<TimeRange>& own = onGpu_.emplace_back();
    const auto add = [&](TimeRange stretch) {
      auto window = std::ranges::partition_point(scope_.gpu, [&](TimeRange one) { return one.end <= stretch.begin; });
      for (; window != scope_.gpu.end() && window->begin < stretch.end; ++window)
        own.push_back({std::max(stretch.begin, window->begin), std::min(stretch.end, window->end)});
    };
    Nanoseconds begin = trace.start[device.activities.front()];
    for (const TimeRange gap : summary.typical.devices[index].hostWaits) {
      if (gap.begin > begin && lengthWithin(blocked, {gap.begin - 1, gap.begin}) > 0) add({begin, gap.begin});
      begin = gap.end;
    }
    if (begin < scope_.gpu.back().end) add({begin, scope_.gpu.back().end});
  }
}

WorkOnPath CriticalPath::ofLabels(const std::function<bool(const Label&)>& selects) const {
  std::vector<char> selected;
  selected.reserve(trace_.labels.size());
  for (const Label& label : trace_.labels)
    selected.push_back(static_cast<char>(isGpuActivity(label.kind) && selects(label)));
  if (std::ranges::find(selected, 1) == selected.end()) return {};
  return ofActivities([&](SliceIndex activity) { return selected[trace_.label[activity]] != 0; });
}

WorkOnPath CriticalPath::ofActivities(const std::function<bool(SliceIndex)>& selects) const {
  WorkOnPath work;
  for (std::size_t index = 0; index < trace_.devices.size(); ++index) {
    const std::vector<TimeRange>& windows = onGpu_[index];
    const auto onHost = [&](SliceIndex slice) {
      return trace_.duration(slice) - lengthWithin(windows, trace_.rangeOf(slice));
    };
    Nanoseconds endOfAll = 0;
    Nanoseconds endOfRest = 0;
    SliceIndex lastCaller = kNoSlice;
    for (const SliceIndex activity : trace_.devices[index].activities) {
      const TimeRange range = trace_.rangeOf(activity);
      const bool isSelected = selects(activity) && scope_.includesActivity(trace_, activity);
      // What the selection alone keeps busy is the union of all, less that of the rest.
      if (isSelected || endOfAll != endOfRest) {
        work.critical += extend(endOfAll, range, windows) - (isSelected ? 0 : extend(endOfRest, range, windows));
      } else {
        endOfAll = endOfRest = std::max(endOfAll, range.end);
      }
      if (!isSelected) continue;
      work.count += 1;
      work.total += range.length();
      if (work.longest == kNoSlice || range.length() > trace_.duration(work.longest)) work.longest = activity;
      const SliceIndex launch = trace_.parent[activity];
      if (launch == kNoSlice) continue;
      // Any other operator, such as a compiled graph, would still run without the kernel.
      const SliceIndex operation = trace_.parent[launch];
      const bool ownsOperator = operation != kNoSlice && trace_.name(operation).starts_with("aten::");
      const SliceIndex caller = ownsOperator ? operation : launch;
      if (std::exchange(lastCaller, caller) != caller) work.dispatching += onHost(caller);
      if (caller == operation) work.launching += onHost(launch);
    }
  }
  return work;
}

Nanoseconds CriticalPath::onHost(TimeRange range, SliceIndex activity) const {
  const auto device = std::ranges::find(trace_.devices, trace_.trackOf(activity).process, &Device::process);
  return range.length() - lengthWithin(onGpu_[static_cast<std::size_t>(device - trace_.devices.begin())], range);
}

}  // namespace tb
