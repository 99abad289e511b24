#include "core/trace/store/steps.h"

#include <algorithm>

#include "core/base/text.h"

namespace tb {
namespace {

/// Scores a name as a step's: 2 for ProfilerStep#N, 1 for names such as "step 3", and otherwise 0.
char likenessToStep(std::string_view name) {
  if (name.starts_with("ProfilerStep#")) return 2;
  if (name.size() > 40) return 0;
  static const Words kStems{"step", "iteration", "iter", "train_step", "training_step"};
  return contains(kStems, lowered(name.substr(0, name.find_last_not_of("0123456789 #_:=-") + 1))) ? 1 : 0;
}

std::vector<Step> hostSteps(const Trace& trace) {
  std::vector<char> likeness(trace.labels.size());
  char best = 1;
  for (std::size_t id = 0; id < likeness.size(); ++id) {
    const Label& label = trace.labels[id];
    if (label.kind == SliceKind::Annotation && label.count > 0)
      likeness[id] = likenessToStep(trace.strings[label.name]);
    best = std::max(best, likeness[id]);
  }
  std::vector<SliceIndex> slices;
  for (const Track& track : trace.tracks) {
    if (track.kind != SliceKind::Annotation) continue;
    for (const SliceIndex slice : track.slices.indices()) {
      if (likeness[trace.label[slice]] == best) slices.push_back(slice);
    }
  }
  std::ranges::sort(slices, {}, [&](SliceIndex slice) { return std::pair(trace.start[slice], slice); });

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

}  // namespace tb
