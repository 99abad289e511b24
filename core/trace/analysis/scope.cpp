#include "core/trace/analysis/scope.h"

#include <algorithm>

#include <fmt/core.h>

#include "core/base/error.h"
#include "core/base/text.h"
#include "core/base/units.h"

namespace tb {
namespace {

auto firstEndingAfter(const std::vector<TimeRange>& windows, Nanoseconds time) {
  return std::ranges::partition_point(windows, [time](TimeRange window) { return window.end <= time; });
}

bool includes(const std::vector<TimeRange>& windows, Nanoseconds time) {
  const auto window = firstEndingAfter(windows, time);
  return window != windows.end() && window->begin <= time;
}

/// For each window, from when the GPUs had done what was launched before it until they had done its own work too.
std::vector<TimeRange> gpuWindowsOf(const Trace& trace, const std::vector<TimeRange>& host) {
  std::vector<TimeRange> gpu = host;
  for (const Device& device : trace.devices) {
    for (const SliceIndex activity : device.activities) {
      if (trace.parent[activity] == kNoSlice) continue;
      const Nanoseconds launched = trace.start[trace.parent[activity]];
      const auto window = firstEndingAfter(host, launched);
      if (window == host.end()) continue;
      TimeRange& own = gpu[static_cast<std::size_t>(window - host.begin())];
      Nanoseconds& edge = window->begin <= launched ? own.end : own.begin;
      edge = std::max(edge, trace.end(activity));
    }
  }
  Nanoseconds free = gpu.front().begin;
  for (TimeRange& window : gpu) {
    window.begin = std::max(window.begin, free);
    free = window.end = std::max(window.end, window.begin);
  }
  return gpu;
}

}  // namespace

std::optional<Scope> Scope::named(const Trace& trace, std::string_view name) {
  std::vector<TimeRange> found;
  for (const Track& track : trace.tracks) {
    if (track.kind != SliceKind::Annotation) continue;
    for (const SliceIndex slice : track.slices.indices()) {
      if (trace.name(slice) == name) found.push_back(trace.rangeOf(slice));
    }
  }
  if (found.empty()) return std::nullopt;
  std::ranges::sort(found, {}, &TimeRange::begin);
  std::vector<TimeRange> host;
  for (const TimeRange range : found) {  // those of other threads and ranks overlap
    if (host.empty() || host.back().end <= range.begin) host.push_back(range);
    host.back().end = std::max(host.back().end, range.end);
  }
  return Scope{Kind::Steps, counted(host.size(), fmt::format("\"{}\" range", name)), host, gpuWindowsOf(trace, host)};
}

Scope Scope::whole(const Trace& trace) {
  const TimeRange all{trace.range.begin, trace.range.end + 1};
  return {Kind::Whole, "the whole trace", {all}, {all}};
}

Scope Scope::allSteps(const Trace& trace) {
  if (trace.steps.empty()) return whole(trace);
  Scope scope{Kind::Steps, counted(trace.steps.size(), "step"), {}, {}};
  for (const Step& one : trace.steps) {
    scope.host.push_back(one.range);
    scope.gpu.push_back(one.onGpu);
  }
  return scope;
}

Scope Scope::medianStep(const Trace& trace) {
  return trace.steps.empty() ? whole(trace) : step(trace, trace.medianStep());
}

Scope Scope::step(const Trace& trace, std::size_t index) {
  const Step& one = trace.steps.at(index);
  return {Kind::Steps, one.name, {one.range}, {one.onGpu}};
}

Scope Scope::range(TimeRange times) {
  return {Kind::Range,
          fmt::format("{} from {}", formatDuration(static_cast<double>(times.length())),
                      formatDuration(static_cast<double>(times.begin))),
          {times},
          {times}};
}

bool Scope::includesHostTime(Nanoseconds time) const {
  return includes(host, time);
}

bool Scope::includesActivity(const Trace& trace, SliceIndex activity) const {
  if (kind == Kind::Whole) return true;
  const SliceIndex launch = kind == Kind::Steps ? trace.parent[activity] : kNoSlice;
  return launch != kNoSlice ? includes(host, trace.start[launch]) : includes(gpu, trace.start[activity]);
}

Nanoseconds lengthWithin(const std::vector<TimeRange>& windows, TimeRange range) {
  Nanoseconds length = 0;
  if (range.end <= range.begin) return 0;
  for (auto window = firstEndingAfter(windows, range.begin); window != windows.end() && window->begin < range.end;
       ++window)
    length += std::min(range.end, window->end) - std::max(range.begin, window->begin);
  return length;
}

Nanoseconds lengthOf(const std::vector<TimeRange>& windows) {
  Nanoseconds length = 0;
  for (const TimeRange window : windows) length += window.length();
  return length;
}

std::string numberOfStep(const Trace& trace, std::size_t index) {
  const std::string& name = trace.steps[index].name;
  const std::string own = name.substr(name.find_last_not_of("0123456789") + 1);
  return own.empty() ? std::to_string(index) : own;
}

std::size_t findStep(const Trace& trace, std::string_view wanted) {
  if (trace.steps.empty()) {
    throw Error(Error::Kind::Invalid, "no_such_step", "The trace marks no steps.",
                "Give a range of time instead, or record with a profiler schedule or ranges named \"step\".");
  }
  if (wanted == "median") return trace.medianStep();
  for (std::size_t index = 0; index < trace.steps.size(); ++index) {
    if (numberOfStep(trace, index) == wanted || trace.steps[index].name == wanted) return index;
  }
  throw Error(Error::Kind::Invalid, "no_such_step", fmt::format("The trace has no step {}.", wanted),
              fmt::format("Its steps run from {} to {}; \"median\" is the one of median length.",
                          numberOfStep(trace, 0), numberOfStep(trace, trace.steps.size() - 1)));
}

}  // namespace tb
