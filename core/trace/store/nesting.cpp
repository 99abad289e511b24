#include "core/trace/store/nesting.h"

#include <algorithm>

namespace tb {
namespace {

SliceIndex ownForward(const Trace& trace, SliceIndex slice) {
  const auto found = std::ranges::lower_bound(trace.forwardOfBackward, std::pair(slice, SliceIndex{0}));
  return found != trace.forwardOfBackward.end() && found->first == slice ? found->second : kNoSlice;
}

}  // namespace

EnclosingSliceFinder::EnclosingSliceFinder(const Trace& trace, const Track* track) : trace_(trace), track_(track) {
  if (track == nullptr) return;
  for (const Lane lane : track->lanes) next_.push_back(lane.first);
}

SliceIndex EnclosingSliceFinder::around(TimeRange inner) {
  constexpr int kNear = 4;
  const Nanoseconds* start = trace_.start.data();
  SliceIndex best = kNoSlice;
  for (std::size_t depth = 0; depth < next_.size(); ++depth) {
    const Lane lane = track_->lanes[depth];
    SliceIndex next = next_[depth];
    if (next > lane.first && start[next - 1] > inner.begin) next = lane.first;
    for (int steps = 0; next < lane.last && start[next] <= inner.begin; ++next) {
      if (++steps < kNear) continue;
      next = static_cast<SliceIndex>(std::upper_bound(start + next, start + lane.last, inner.begin) - start);
      break;
    }
    next_[depth] = next;
    if (next == lane.first) continue;
    const Nanoseconds end = trace_.end(next - 1);
    const bool encloses = end > inner.begin || end >= inner.end;  // in whole microseconds, either may have no length
    if (encloses && (best == kNoSlice || start[next - 1] >= start[best])) best = next - 1;
  }
  return best;
}

SliceIndex causeOf(const Trace& trace, SliceIndex slice) {
  const SliceKind kind = trace.kind(slice);
  return isGpuActivity(kind) || kind == SliceKind::ApiCall ? trace.parent[slice] : ownForward(trace, slice);
}

std::vector<SliceIndex> effectsOf(const Trace& trace, SliceIndex slice) {
  std::vector<SliceIndex> effects;
  const SliceKind kind = trace.kind(slice);
  const Track* calls = isOnGpu(kind) ? nullptr : trace.sibling(trace.trackOf(slice), SliceKind::ApiCall);
  if (calls != nullptr) {
    const TimeRange during = trace.rangeOf(slice);
    const auto launchedHere = [&](SliceIndex activity) {
      const SliceIndex launch = trace.parent[activity];
      if (kind == SliceKind::ApiCall || !calls->slices.contains(launch)) return launch == slice;
      return trace.parent[launch] == slice || (during.begin <= trace.start[launch] && trace.start[launch] < during.end);
    };
    for (const Device& device : trace.devices)
      std::ranges::copy_if(device.activities, std::back_inserter(effects), launchedHere);
    std::ranges::stable_sort(effects, {}, [&](SliceIndex activity) { return trace.start[activity]; });
  }
  if (kind == SliceKind::Operator) {
    const auto backward = std::ranges::find(trace.forwardOfBackward, slice, &std::pair<SliceIndex, SliceIndex>::second);
    if (backward != trace.forwardOfBackward.end()) effects.push_back(backward->first);
  }
  return effects;
}

SliceIndex forwardOf(const Trace& trace, SliceIndex slice) {
  for (; slice != kNoSlice && !trace.forwardOfBackward.empty(); slice = trace.parent[slice]) {
    if (const SliceIndex forward = ownForward(trace, slice); forward != kNoSlice) return forward;
  }
  return kNoSlice;
}

}  // namespace tb
