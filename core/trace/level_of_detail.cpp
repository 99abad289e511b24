#include "core/trace/level_of_detail.h"

#include <algorithm>

namespace tb {
namespace {

auto firstEndingFrom(const Trace& trace, const Lane& lane, Nanoseconds time) {
  return std::partition_point(lane.slices.begin(), lane.slices.end(),
                              [&](SliceIndex slice) { return trace.end(slice) < time; });
}

}  // namespace

std::vector<Mark> marksOf(const Trace& trace, const Lane& lane, TimeRange view, Nanoseconds pixel) {
  pixel = std::max<Nanoseconds>(1, pixel);
  std::vector<Mark> marks;
  auto first = firstEndingFrom(trace, lane, view.begin);
  while (first != lane.slices.end() && trace.start[*first] <= view.end) {
    if (trace.duration[*first] >= pixel) {
      marks.push_back({{trace.start[*first], trace.end(*first)}, *first});
      ++first;
      continue;
    }
    // Columns are fixed in time rather than on the screen, so that they do not shimmer while panning.
    const Nanoseconds columnStart = trace.start[*first] / pixel * pixel;
    auto last = std::partition_point(first, lane.slices.end(),
                                     [&](SliceIndex slice) { return trace.start[slice] < columnStart + pixel; });
    if (trace.duration[*(last - 1)] >= pixel) --last;
    const auto busyFrom = lane.busyBefore.begin() + (first - lane.slices.begin());
    const auto busyTo = busyFrom + (last - first);
    const Nanoseconds busy = *busyTo - *busyFrom;
    const auto middle = std::upper_bound(busyFrom + 1, busyTo, *busyFrom + busy / 2) - 1;
    const TimeRange range{columnStart, std::max(columnStart + pixel, trace.end(*(last - 1)))};
    marks.push_back({range, first[middle - busyFrom], static_cast<std::uint32_t>(last - first),
                     static_cast<float>(busy) / static_cast<float>(range.length())});
    first = last;
  }
  return marks;
}

std::optional<SliceIndex> sliceNear(const Trace& trace, const Lane& lane, Nanoseconds time, Nanoseconds reach) {
  const auto after = firstEndingFrom(trace, lane, time);
  std::optional<SliceIndex> nearest;
  if (after != lane.slices.end() && trace.start[*after] - time <= reach) {
    nearest = *after;
    reach = trace.start[*after] - time - 1;
  }
  if (after != lane.slices.begin() && time - trace.end(*(after - 1)) <= reach) nearest = *(after - 1);
  return nearest;
}

}  // namespace tb
