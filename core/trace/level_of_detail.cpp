#include "core/trace/level_of_detail.h"

#include <algorithm>
#include <cmath>

namespace tb {
namespace {

SliceIndex firstEndingFrom(const Trace& trace, Lane lane, Nanoseconds time) {
  const auto slices = lane.indices();
  return lane.first + static_cast<SliceIndex>(std::ranges::partition_point(
                                                  slices, [&](SliceIndex slice) { return trace.end(slice) < time; }) -
                                              slices.begin());
}

/// The first of the values that is not below `limit`. Doubling its stride keeps the search near `first`, in the cache.
const Nanoseconds* gallop(const Nanoseconds* first, const Nanoseconds* last, Nanoseconds limit, std::ptrdiff_t stride) {
  for (; stride < last - first && first[stride] < limit; stride *= 2) first += stride;
  return std::lower_bound(first, first + std::min(stride, last - first), limit);
}

}  // namespace

std::vector<Mark> marksOf(const Trace& trace, Lane lane, TimeRange view, Nanoseconds pixel, bool findTypical) {
  pixel = std::max<Nanoseconds>(1, pixel);
  const Nanoseconds* start = trace.start.data();
  std::vector<Mark> marks;
  std::ptrdiff_t stride = 1;
  for (SliceIndex first = firstEndingFrom(trace, lane, view.begin); first < lane.last && start[first] <= view.end;) {
    if (trace.duration(first) >= pixel) {
      marks.push_back({trace.rangeOf(first), first, {first, first + 1}});
      ++first;
      continue;
    }
    // Columns are fixed in time rather than on the screen, so that they do not shimmer while panning.
    const Nanoseconds columnStart = start[first] / pixel * pixel;
    auto last = static_cast<SliceIndex>(gallop(start + first, start + lane.last, columnStart + pixel, stride) - start);
    if (trace.duration(last - 1) >= pixel) --last;
    stride = last - first;
    const Nanoseconds busy = trace.lengthOf({first, last});
    const auto later = std::views::iota(first + 1, findTypical ? last : first + 1);
    const auto middle = std::ranges::partition_point(
        later, [&](SliceIndex slice) { return trace.lengthOf({first, slice}) <= busy / 2; });
    const TimeRange range{columnStart, std::max(columnStart + pixel, trace.end(last - 1))};
    marks.push_back({range,
                     first + static_cast<SliceIndex>(middle - later.begin()),
                     {first, last},
                     static_cast<float>(busy) / static_cast<float>(range.length())});
    first = last;
  }
  return marks;
}

std::optional<SliceIndex> sliceNear(const Trace& trace, Lane lane, Nanoseconds time, Nanoseconds reach) {
  const SliceIndex after = firstEndingFrom(trace, lane, time);
  std::optional<SliceIndex> nearest;
  if (after != lane.last && trace.start[after] - time <= reach) {
    nearest = after;
    reach = trace.start[after] - time - 1;
  }
  if (after != lane.first && time - trace.end(after - 1) <= reach) nearest = after - 1;
  return nearest;
}

std::vector<double> peaksOf(const Counter& counter, TimeRange view, std::size_t columns) {
  const Nanoseconds* times = counter.time.data();
  const Nanoseconds* end = times + counter.time.size();
  std::vector<double> peaks(columns);
  auto at = static_cast<std::size_t>(std::upper_bound(times, end, view.begin) - times);
  for (std::size_t column = 0; column < columns; ++column) {
    const double share = static_cast<double>(column + 1) / static_cast<double>(columns);
    const Nanoseconds limit = view.begin + std::llround(static_cast<double>(view.length()) * share);
    const auto last = static_cast<std::size_t>(gallop(times + at, end, limit, 1) - times);
    double peak = at > 0 ? counter.value[at - 1] : last > 0 ? counter.value[0] : std::nan("");
    while (at < last) {
      const bool wholeBlock = at % Counter::kBlock == 0 && at + Counter::kBlock <= last;
      peak = std::max(peak, wholeBlock ? counter.blockPeak[at / Counter::kBlock] : counter.value[at]);
      at += wholeBlock ? Counter::kBlock : 1;
    }
    peaks[column] = peak;
  }
  return peaks;
}

}  // namespace tb
