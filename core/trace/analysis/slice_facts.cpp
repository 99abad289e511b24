#include "core/trace/analysis/slice_facts.h"

#include <algorithm>
#include <charconv>

#include <fmt/core.h>

#include "core/base/text.h"
#include "core/base/units.h"
#include "core/trace/analysis/names.h"
#include "core/trace/analysis/noted_facts.h"
#include "core/trace/analysis/owners.h"
#include "core/trace/store/arguments.h"
#include "core/trace/store/classify.h"

namespace tb {
namespace {

std::string duration(Nanoseconds time) {
  return formatDuration(static_cast<double>(time));
}

class FactFinder {
 public:
  FactFinder(const Trace& trace, SliceIndex slice) : trace_(trace), slice_(slice), kind_(trace.kind(slice)) {}

  std::vector<SliceFact> find(Nanoseconds origin) && {
    const Track& track = trace_.trackOf(slice_);
    if (kind_ != SliceKind::Instant)
      facts_.push_back({SliceFact::Topic::Time, "Duration", duration(trace_.duration(slice_))});
    facts_.push_back({SliceFact::Topic::Time, "Start", formatExactCount(trace_.start[slice_] - origin) + " ns"});
    facts_.push_back(
        {SliceFact::Topic::Time, "Track", trace_.processes[track.process].name + " · " + track.threadName});
    if (const std::string& category = trace_.strings[trace_.labelOf(slice_).category]; !category.empty())
      facts_.push_back({SliceFact::Topic::Time, "Category", category});
    addEffects();
    addOrigins();
    addNoted();
    addArguments();
    return std::move(facts_);
  }

 private:
  void addLink(const char* name, SliceIndex slice, const std::string& more = {}) {
    facts_.push_back({SliceFact::Topic::Origin, name, shortName(trace_.kind(slice), trace_.name(slice)) + more, slice});
  }

  std::string_view argumentOf(SliceIndex slice, std::string_view key) const {
    return findArgument(trace_.strings[trace_.arguments[slice]], key);
  }

  void addEffects() {
    std::vector<SliceIndex> effects = effectsOf(trace_, slice_);
    if (!effects.empty() && !isGpuActivity(trace_.kind(effects.back()))) {
      addLink("Backward", effects.back());
      effects.pop_back();
    }
    if (effects.empty()) return;
    Nanoseconds time = 0;
    for (const SliceIndex activity : effects) time += trace_.duration(activity);
    const std::string more =
        effects.size() > 1 ? fmt::format(" and {} more", formatExactCount(std::ssize(effects) - 1)) : "";
    addLink("Launches", effects.front(), more + ", " + duration(time));
  }

  void addOrigins() {
    if (const SliceIndex launch = trace_.parent[slice_]; isGpuActivity(kind_) && launch == kNoSlice) {
      facts_.push_back({SliceFact::Topic::Origin, "Launch", "not recorded"});
    } else if (isGpuActivity(kind_)) {
      const Nanoseconds delay = trace_.start[slice_] - trace_.end(launch);
      addLink("Launch", launch, delay > 0 ? ", " + duration(delay) + " earlier" : "");
    }
    const std::vector<SliceIndex> operators = OwnerFinder(trace_, SliceKind::Operator).launchedIn(slice_);
    if (!operators.empty() && kind_ != SliceKind::Operator) {
      addLink("Operator", operators.front());
      for (const auto& [name, key] :
           {std::pair("Shapes", "Input Dims"), std::pair("Shapes", "Input dims"), std::pair("Types", "Input type")}) {
        if (const std::string_view value = argumentOf(operators.front(), key); !value.empty())
          facts_.push_back({SliceFact::Topic::Origin, name, onOneLine(value)});
      }
    }
    if (const SliceIndex forward = operators.empty() ? kNoSlice : forwardOf(trace_, operators.front());
        forward != kNoSlice)
      addLink("Forward", forward);
    addOwner("Module", SliceKind::Module, [](std::string_view) { return true; });
    addOwner("Range", SliceKind::Annotation, [](std::string_view) { return true; });
    addOwner("Source", SliceKind::Python, isUsersFrame);
  }

  void addNoted() {
    using enum SliceFact::Topic;
    if (const TraceNote* kernel = generatedKernel(trace_, trace_.name(slice_))) {
      if (!(*kernel)["operators"].empty()) facts_.push_back({Origin, "Replaces", std::string((*kernel)["operators"])});
      for (const std::string& line : split((*kernel)["source"], '\n')) {
        if (!line.empty()) facts_.push_back({Origin, "Source", line});
      }
      facts_.push_back({Code, "Code", std::string((*kernel)["code"])});
      return;
    }
    const auto owner = std::ranges::find(facts_, "Module", &SliceFact::name);
    const SliceIndex module = owner != facts_.end() ? owner->slice : slice_;
    const ModuleNotes notes(trace_);
    for (const auto& [name, field] : {std::pair("Module type", "type"), std::pair("Source", "called_at")}) {
      if (const std::string_view text = notes.of(trace_.labelOf(module), field); !text.empty())
        facts_.push_back({Origin, name, std::string(text)});
    }
  }

  void addOwner(const char* name, SliceKind kind, bool (*wanted)(std::string_view)) {
    if (kind == kind_) return;
    OwnerFinder finder(trace_, kind);
    for (const SliceIndex owner : finder.launchedIn(slice_)) {
      if (!wanted(trace_.name(owner)) ||
          (!isOnGpu(kind_) && kind_ < kind && trace_.duration(owner) < trace_.duration(slice_)))
        continue;
      addLink(name, owner);
      if (kind == SliceKind::Python) facts_.back().value = trace_.name(owner);
      return;
    }
  }

  void addArguments() {
    for (const auto& [key, value] : splitArguments(trace_.strings[trace_.arguments[slice_]])) {
      const bool saidByTrack = isOnGpu(kind_) && (key == "device" || key == "stream");
      if (!saidByTrack) facts_.push_back({SliceFact::Topic::Argument, std::string(key), onOneLine(value)});
    }
    // What a launch was like matters more than the ids that come before it.
    constexpr std::string_view kFirst[] = {
        "Input Dims", "Input dims", "Input type", "grid", "block", "est. achieved occupancy %", "bytes"};
    const auto first = std::ranges::find(facts_, SliceFact::Topic::Argument, &SliceFact::topic);
    std::ranges::stable_sort(first, facts_.end(), {},
                             [&](const SliceFact& fact) { return std::ranges::find(kFirst, fact.name); });
    const std::string_view written = argumentOf(slice_, "bytes");
    double bytes = 0;
    std::from_chars(written.data(), written.data() + written.size(), bytes);
    if (isGpuActivity(kind_) && bytes > 0 && trace_.duration(slice_) > 0)
      facts_.push_back({SliceFact::Topic::Argument, "bandwidth",
                        formatBytes(bytes * 1e9 / static_cast<double>(trace_.duration(slice_))) + "/s"});
  }

  const Trace& trace_;
  SliceIndex slice_;
  SliceKind kind_;
  std::vector<SliceFact> facts_;
};

}  // namespace

std::vector<SliceFact> factsAbout(const Trace& trace, SliceIndex slice, Nanoseconds origin) {
  return FactFinder(trace, slice).find(origin);
}

}  // namespace tb
