#include "core/trace/store/trace.h"

#include <algorithm>
#include <numeric>

namespace tb {

std::size_t Trace::trackIndexOf(SliceIndex slice) const {
  const auto found = std::ranges::partition_point(tracks, [&](const Track& one) { return one.slices.last <= slice; });
  return static_cast<std::size_t>(found - tracks.begin());
}

const Track* Trace::sibling(const Track& track, SliceKind wanted) const {
  for (const Track& other : std::ranges::equal_range(tracks, track.thread, {}, &Track::thread)) {
    if (other.kind == wanted) return &other;
  }
  return nullptr;
}

SliceSpan Trace::startingIn(Lane lane, TimeRange times) const {
  const Nanoseconds* all = start.data();
  const Nanoseconds* first = std::lower_bound(all + lane.first, all + lane.last, times.begin);
  const Nanoseconds* last = std::lower_bound(first, all + lane.last, times.end);
  return {static_cast<SliceIndex>(first - all), static_cast<SliceIndex>(last - all)};
}

std::size_t Trace::medianStep() const {
  std::vector<std::size_t> order(steps.size());
  std::iota(order.begin(), order.end(), 0);
  const auto middle = order.begin() + std::ssize(order) / 2;
  std::ranges::nth_element(order, middle, {}, [&](std::size_t at) { return std::pair(steps[at].onGpu.length(), at); });
  return *middle;
}

}  // namespace tb
