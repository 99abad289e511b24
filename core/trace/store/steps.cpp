#include "core/trace/store/steps.h"

#include <algorithm>
#include <map>

#include <fmt/core.h>

#include "core/base/text.h"
#include "core/base/units.h"
#include "core/trace/store/arguments.h"

namespace tb {
namespace {

constexpr std::string_view kProfilerStep = "ProfilerStep#";

/// Whether a name is like "step 3", perhaps after an NVTX domain's.
bool isLikeStep(std::string_view name) {
  if (name.starts_with(kProfilerStep)) return true;
  if (name.size() > 80) return false;
  static const Words kStems{"step", "iteration", "iter", "train_step", "training_step"};
  const std::string_view stem = name.substr(0, name.find_last_not_of("0123456789 #_:=-") + 1);
  const std::size_t colon = stem.rfind(": ");
  return contains(kStems, lowered(colon == std::string_view::npos ? stem : stem.substr(colon + 2)));
}

/// The ranges that mark steps, by start. Of several families of names, such as "iteration N" around an optimizer's
/// "step", it is the profiler's own; or else one outside any library's domain; and then the one that covers most time.
std::vector<SliceIndex> stepRanges(const Trace& trace) {
  std::vector<bool> isCandidate;
  isCandidate.reserve(trace.labels.size());
  for (const Label& label : trace.labels)
    isCandidate.push_back(label.kind == SliceKind::Annotation && isLikeStep(trace.strings[label.name]));
  std::map<std::string_view, std::vector<SliceIndex>> families;
  for (const Track& track : trace.tracks) {
    if (track.kind != SliceKind::Annotation) continue;
    for (const SliceIndex slice : track.slices.indices()) {
      if (!isCandidate[trace.label[slice]]) continue;
      const std::string_view name = trace.name(slice);
      families[name.substr(0, name.find_last_not_of("0123456789") + 1)].push_back(slice);
    }
  }
  std::vector<SliceIndex> best;
  std::tuple<bool, bool, Nanoseconds> bestRank{false, false, -1};
  for (auto& [family, slices] : families) {
    const bool inDomain = !findArgument(trace.strings[trace.arguments[slices.front()]], "domain").empty();
    const bool hasPrefix = contains(family.substr(0, family.find_last_not_of(" #_:=-") + 1), ": ");
    if (hasPrefix && !inDomain) continue;
    std::ranges::sort(slices, {}, [&](SliceIndex slice) { return std::pair(trace.start[slice], slice); });
    Nanoseconds covered = 0;
    Nanoseconds end = 0;
    for (const SliceIndex slice : slices) {
      covered += std::max<Nanoseconds>(0, trace.end(slice) - std::max(end, trace.start[slice]));
      end = std::max(end, trace.end(slice));
    }
    if (const std::tuple rank{family.starts_with(kProfilerStep), !inDomain, covered}; rank > bestRank) {
      bestRank = rank;
      best = std::move(slices);
    }
  }
  return best;
}

std::vector<Step> hostSteps(const Trace& trace) {
  const std::vector<SliceIndex> slices = stepRanges(trace);
  constexpr std::size_t kMaxLag = 4;  // steps by which one rank may be ahead of another
  std::vector<Step> steps;
  for (const SliceIndex slice : slices) {
    const TimeRange range = trace.rangeOf(slice);
    const auto recent = steps.end() - static_cast<std::ptrdiff_t>(std::min(kMaxLag, steps.size()));
    const auto same = std::find_if(recent, steps.end(), [&](const Step& step) {
      return step.name == trace.name(slice) && range.begin + range.length() / 2 < step.range.end;
    });
    if (same != steps.end()) {
      same->range.end = std::max(same->range.end, range.end);
    } else {
      steps.push_back({trace.name(slice), range, range});
    }
  }
  for (std::size_t at = 1; at < steps.size(); ++at)
    steps[at - 1].range.end = std::min(steps[at - 1].range.end, steps[at].range.begin);
  return steps;
}

}  // namespace

std::vector<Step> findSteps(const Trace& trace) {
  std::vector<Step> steps = hostSteps(trace);
  if (steps.empty()) return steps;
  for (Step& step : steps) step.onGpu = step.range;
  Nanoseconds free = 0;  // when the GPUs had finished what came before
  for (const Device& device : trace.devices) {
    bool started = false;
    auto step = steps.begin();
    for (const SliceIndex activity : device.activities) {
      const SliceIndex launch = trace.parent[activity];
      const Nanoseconds time = launch != kNoSlice ? trace.start[launch] : -1;
      if (time < step->range.begin || time >= step->range.end) {
        step = std::ranges::partition_point(steps, [&](const Step& one) { return one.range.end <= time; });
        if (step == steps.end()) --step;
      }
      if (step->range.begin <= time && time < step->range.end) {
        step->onGpu.end = std::max(step->onGpu.end, trace.end(activity));
        started = true;
      } else if (!started && time < steps.front().range.begin &&
                 (launch != kNoSlice || trace.start[activity] < steps.front().range.end)) {
        free = std::max(free, trace.end(activity));
      }
    }
  }
  // Where no launch of the first step was recorded, nothing tells its work from what came before.
  if (free >= steps.front().onGpu.end) free = 0;
  for (Step& step : steps) {
    step.onGpu.begin = std::max(step.onGpu.begin, free);
    free = step.onGpu.end = std::max(step.onGpu.end, step.onGpu.begin);
  }
  return steps;
}

void dropUnrecordedSteps(Trace& trace) {
  Nanoseconds last = -1;
  for (const Track& track : trace.tracks) {
    if (track.kind != SliceKind::Kernel && track.kind != SliceKind::ApiCall) continue;
    for (const Lane lane : track.lanes) last = std::max(last, trace.end(lane.last - 1));
  }
  std::vector<Step>& steps = trace.steps;
  const std::size_t marked = steps.size();
  if (marked == 0 || last <= steps.front().range.begin || last > steps.back().range.begin) return;
  std::erase_if(steps, [&](const Step& step) { return step.range.begin >= last; });
  // A step's last tenth may well be idle; more than that was probably lost.
  if (const TimeRange cut = steps.back().onGpu; cut.end - last > cut.length() / 10) {
    if (steps.size() > 1) {
      steps.pop_back();
    } else {
      steps.back().range.end = std::min(steps.back().range.end, last);
      steps.back().onGpu = {std::min(cut.begin, last), last};
    }
  }
  trace.gpuRecordedUntil = std::max(last, steps.back().onGpu.end);
  trace.notices.push_back(
      fmt::format("CUDA events stop at {}, so the steps lack the last {} of the {} that are marked.",
                  formatDuration(static_cast<double>(last)), marked - steps.size(), marked));
}

}  // namespace tb
