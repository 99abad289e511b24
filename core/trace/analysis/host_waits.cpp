#include "core/trace/analysis/host_waits.h"

#include <algorithm>
#include <map>

#include "core/base/text.h"
#include "core/trace/analysis/launches.h"
#include "core/trace/analysis/time_split.h"
#include "core/trace/store/classify.h"

namespace tb {
namespace {

constexpr Nanoseconds kLongGap = 1'000'000;

using Part = HostWaits::Cause HostWaits::*;

Part partOf(SliceKind kind, std::string_view name, std::string_view category) {
  // Kineto's "overhead" also has the driver's own delays, such as loading a module.
  if (category == kProfilerOverhead ||
      (category == "overhead" && containsAny(name, {"Flush", "Activity Buffer", "Instrumentation"})))
    return &HostWaits::profiling;
  if (kind == SliceKind::ApiCall) {
    const bool allocates =
        contains(name, "Malloc") || contains(name, "MemAlloc") || contains(name, "HostAlloc") || contains(name, "Free");
    return allocates && !contains(name, "Async") ? &HostWaits::allocating : nullptr;
  }
  if (kind != SliceKind::Annotation && kind != SliceKind::Operator) return nullptr;
  if (isDataLoading(name)) return &HostWaits::loadingData;
  return name.ends_with("(dynamo_timed)") && contains(name, "compile") ? &HostWaits::compiling : nullptr;
}

void addOverlap(HostWaits::Cause& cause, const Trace& trace, std::vector<SliceIndex>& slices,
                const std::vector<TimeRange>& gaps) {
  std::ranges::sort(slices, {}, [&](SliceIndex slice) { return trace.start[slice]; });
  Nanoseconds most = 0;
  Nanoseconds covered = std::numeric_limits<Nanoseconds>::min();
  for (const SliceIndex slice : slices) {
    const Nanoseconds overlap = lengthWithin(gaps, {std::max(covered, trace.start[slice]), trace.end(slice)});
    cause.time += overlap;
    if (overlap > most) cause.slice = slice;
    most = std::max(most, overlap);
    covered = std::max(covered, trace.end(slice));
  }
}

}  // namespace

HostWaits explainHostWaits(const Trace& trace, const std::vector<DeviceTime>& devices,
                           const std::vector<SliceIndex>& syncCalls) {
  constexpr Part kParts[] = {&HostWaits::profiling, &HostWaits::loadingData, &HostWaits::compiling,
                             &HostWaits::allocating};
  HostWaits waits;
  std::vector<Part> parts;
  parts.reserve(trace.labels.size());
  for (const Label& label : trace.labels)
    parts.push_back(partOf(label.kind, trace.strings[label.name], trace.strings[label.category]));
  std::map<SliceIndex, Nanoseconds> idleAfter;  // by sync call
  for (std::size_t index = 0; index < devices.size(); ++index) {
    const std::vector<TimeRange>& gaps = devices[index].hostWaits;
    const auto isOwn = [&](const Track& track) {
      return trace.processes[track.process].rank == trace.processes[trace.devices[index].process].rank;
    };
    std::vector<SliceIndex> slices[std::size(kParts)];
    for (const Track& track : trace.tracks) {
      if (isOnGpu(track.kind) || track.kind == SliceKind::Python || !isOwn(track)) continue;
      for (const SliceIndex slice : track.slices.indices()) {
        if (const Part part = parts[trace.label[slice]])
          slices[std::ranges::find(kParts, part) - kParts].push_back(slice);
      }
    }
    for (std::size_t part = 0; part < std::size(kParts); ++part)
      addOverlap(waits.*kParts[part], trace, slices[part], gaps);

    std::vector<bool> blamed(gaps.size());
    for (const SliceIndex call : syncCalls) {
      if (trace.parent[call] == kNoSlice || !isOwn(trace.trackOf(call))) continue;
      const auto gap = std::ranges::partition_point(gaps, [&](TimeRange one) { return one.end < trace.end(call); });
      const auto at = static_cast<std::size_t>(gap - gaps.begin());
      // A GPU that was idle well before the call did not run dry because of it.
      if (gap == gaps.end() || gap->begin > trace.end(call) || gap->begin < trace.start[trace.parent[call]] ||
          blamed[at])
        continue;
      blamed[at] = true;
      waits.afterSyncs.time += gap->length();
      idleAfter[call] += gap->length();
    }
    for (const TimeRange gap : gaps) {
      if (gap.length() >= kLongGap) waits.inLongGaps += gap.length();
      if (gap.length() > waits.longestGap.length()) waits.longestGap = gap;
      if (gap.length() < kLongGap && gap.length() > waits.longestShortGap.length()) waits.longestShortGap = gap;
    }
  }
  std::map<std::string, Nanoseconds> byOperator;
  Nanoseconds most = 0;
  for (const auto& [call, idle] : idleAfter) {
    const std::string operation = groupSyncs(trace, {call}).front().operation;
    const Nanoseconds sum = byOperator[operation] += idle;
    if (sum <= most) continue;
    most = sum;
    waits.syncingOperator = operation;
    waits.afterSyncs.slice = call;
  }
  return waits;
}

}  // namespace tb
