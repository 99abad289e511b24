#include "core/trace/analysis/launches.h"

#include <algorithm>
#include <map>

#include "core/base/text.h"
#include "core/trace/analysis/names.h"

namespace tb {
namespace {

struct LaunchDraft {
  LaunchTotal total;
  std::vector<Nanoseconds> delays;

  void add(const Trace& trace, SliceIndex activity, bool isFirst) {
    total.activities += 1;
    total.gpuTime += trace.duration(activity);
    if (!isFirst) return;
    const SliceIndex launch = trace.parent[activity];
    const Nanoseconds delay = std::max<Nanoseconds>(0, trace.start[activity] - trace.end(launch));
    total.count += 1;
    total.hostTime += trace.duration(launch);
    total.delay += delay;
    if (delay > total.longestDelay || total.mostDelayed == kNoSlice) {
      total.longestDelay = delay;
      total.mostDelayed = activity;
    }
    delays.push_back(delay);
  }

  LaunchTotal finish(const std::string& call) {
    total.call = call;
    if (!delays.empty()) {
      std::ranges::nth_element(delays, delays.begin() + std::ssize(delays) / 2);
      total.medianDelay = delays[delays.size() / 2];
    }
    return total;
  }
};

char isSync(SliceKind kind, std::string_view name) {
  const bool blockingCopy = contains(name, "Memcpy") && !contains(name, "Async") && !contains(name, "Graph") &&
                            !contains(name, "DtoD") && !contains(name, "Peer");
  return kind == SliceKind::ApiCall && (contains(name, "Synchronize") || blockingCopy);
}

}  // namespace

std::optional<double> Launches::graphShare() const {
  if (kernels == 0 || wholeGraphs > 0) return std::nullopt;
  return static_cast<double>(graphKernels) / static_cast<double>(kernels);
}

Launches launchesIn(const Trace& trace, const Scope& scope) {
  Launches result;
  if (trace.devices.empty()) return result;
  const auto launchesGraph = byLabel(trace, [](SliceKind kind, std::string_view name) -> char {
    return kind == SliceKind::ApiCall && contains(name, "GraphLaunch");
  });
  LaunchDraft all;
  std::map<StringId, LaunchDraft> byCall;
  std::vector<bool> seen(trace.size());
  for (const Device& device : trace.devices) {
    for (const SliceIndex activity : device.activities) {
      if (!scope.includesActivity(trace, activity)) continue;
      const SliceIndex launch = trace.parent[activity];
      const Label& label = trace.labelOf(activity);
      if (label.kind == SliceKind::Graph) ++result.wholeGraphs;
      if (label.kind == SliceKind::Kernel) {
        ++result.kernels;
        result.kernelTime += trace.duration(activity);
        if (label.fromGraph || (launch != kNoSlice && launchesGraph[trace.label[launch]] != 0)) {
          ++result.graphKernels;
          result.graphKernelTime += trace.duration(activity);
        }
      }
      if (launch == kNoSlice) {
        ++result.activitiesWithoutLaunch;
        continue;
      }
      const bool isFirst = !seen[launch];
      seen[launch] = true;
      all.add(trace, activity, isFirst);
      byCall[trace.labelOf(launch).name].add(trace, activity, isFirst);
    }
  }
  result.all = all.finish("all");
  for (auto& [name, draft] : byCall) result.byCall.push_back(draft.finish(trace.strings[name]));
  std::ranges::sort(result.byCall, [](const LaunchTotal& a, const LaunchTotal& b) {
    return std::tie(b.count, a.call) < std::tie(a.count, b.call);
  });
  return result;
}

bool launchesKernels(const Trace& trace) {
  return std::ranges::any_of(trace.labels, [&](const Label& label) {
    return label.kind == SliceKind::ApiCall && label.count > 0 && contains(trace.strings[label.name], "Launch");
  });
}

std::vector<SliceIndex> syncCallsIn(const Trace& trace, const Scope& scope) {
  const auto syncs = byLabel(trace, isSync);
  const auto toPageable = byLabel(trace, [](SliceKind kind, std::string_view name) -> char {
    return kind == SliceKind::Copy && contains(name, "-> Pageable");
  });
  std::vector<SliceIndex> calls;
  for (const Track& track : trace.tracks) {
    if (track.kind != SliceKind::ApiCall && track.kind != SliceKind::Kernel) continue;
    Nanoseconds lastEnd = std::numeric_limits<Nanoseconds>::min();
    const std::size_t first = calls.size();
    for (const SliceIndex slice : track.slices.indices()) {
      if (syncs[trace.label[slice]] != 0) calls.push_back(slice);
      const SliceIndex launch = toPageable[trace.label[slice]] != 0 ? trace.parent[slice] : kNoSlice;
      if (launch != kNoSlice && contains(trace.name(launch), "Memcpy") && syncs[trace.label[launch]] == 0)
        calls.push_back(launch);
    }
    if (track.kind != SliceKind::ApiCall) continue;
    // A runtime call and the driver call inside it are one wait.
    const auto own = calls.begin() + static_cast<std::ptrdiff_t>(first);
    std::stable_sort(own, calls.end(), [&](SliceIndex a, SliceIndex b) { return trace.start[a] < trace.start[b]; });
    for (auto call = own; call != calls.end(); ++call) {
      if (trace.start[*call] < lastEnd) {
        *call = kNoSlice;
      } else {
        lastEnd = trace.end(*call);
      }
    }
  }
  std::erase_if(calls, [&](SliceIndex call) { return call == kNoSlice || !scope.includesHostTime(trace.start[call]); });
  return calls;
}

std::vector<HostSync> groupSyncs(const Trace& trace, const std::vector<SliceIndex>& calls) {
  std::map<std::pair<std::string_view, std::string_view>, HostSync> groups;
  for (const SliceIndex call : calls) {
    std::string_view operation;
    for (SliceIndex outer = trace.parent[call]; outer != kNoSlice; outer = trace.parent[outer]) {
      if (!operation.empty() && !trace.name(outer).starts_with("aten::")) break;
      operation = trace.name(outer);
    }
    HostSync& group = groups[{trace.name(call), operation}];
    group.count += 1;
    group.total += trace.duration(call);
    if (group.longest == kNoSlice || trace.duration(call) > trace.duration(group.longest)) group.longest = call;
  }
  std::vector<HostSync> syncs;
  for (auto& [key, group] : groups) {
    group.call = key.first;
    group.operation = shortName(SliceKind::Operator, key.second);
    syncs.push_back(std::move(group));
  }
  std::ranges::stable_sort(syncs, std::greater(), &HostSync::total);
  return syncs;
}

}  // namespace tb
