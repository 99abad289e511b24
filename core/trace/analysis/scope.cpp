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

}  // namespace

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
