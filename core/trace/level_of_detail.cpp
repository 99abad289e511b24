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

/// The first index in [first, last) for which `isBefore` is false, or `last`. Doubling its stride away from a good
/// guess touches one or two cache lines, where halving the whole would miss the cache at every step.
template <typename IsBefore>
std::size_t partitionNear(std::size_t first, std::size_t last, std::size_t guess, IsBefore isBefore) {
  guess = std::clamp(guess, first, last);
  std::size_t stride = 2;
  if (guess < last && isBefore(guess)) {
    for (first = guess + 1; stride < last - first && isBefore(first + stride); stride *= 2) first += stride + 1;
    last = std::min(last, first + stride);
  } else {
    for (last = guess; stride < last - first && !isBefore(last - stride); stride *= 2) last -= stride;
    first = last - std::min(stride, last - first);
  }
  while (first < last) {
    const std::size_t middle = first + (last - first) / 2;
    const bool before = isBefore(middle);
    first = before ? middle + 1 : first;
    last = before ? last : middle;
  }
  return first;
}

/// Neighbouring columns hold about as many slices, so where the next few will end is nearly known.
void prefetchAround(const Trace& trace, std::size_t slice) {
  constexpr std::size_t kHalfLine = 4;
  if (slice < kHalfLine || slice + kHalfLine >= trace.size()) return;
  __builtin_prefetch(&trace.start[slice - kHalfLine]);
  __builtin_prefetch(&trace.start[slice + kHalfLine]);
  __builtin_prefetch(&trace.lengthBefore[slice]);
}

/// The one under the middle of the busy time of the first few. Those are in the cache; the rest would be a miss each.
SliceIndex typicalOf(const Trace& trace, SliceSpan slices) {
  constexpr SliceIndex kSampled = 8;
  const SliceIndex last = std::min(slices.last, slices.first + kSampled);
  const Nanoseconds half = trace.lengthOf({slices.first, last}) / 2;
  SliceIndex typical = slices.first;
  for (SliceIndex slice = slices.first + 1; slice < last; ++slice)
    typical += trace.lengthOf({slices.first, slice}) <= half ? 1 : 0;
  __builtin_prefetch(&trace.label[typical]);  // for the caller
  return typical;
}

}  // namespace

std::vector<Mark> marksOf(const Trace& trace, Lane lane, TimeRange view, Nanoseconds pixel, bool findTypical) {
  pixel = std::max<Nanoseconds>(1, pixel);
  const Nanoseconds* start = trace.start.data();
  std::vector<Mark> marks;
  marks.reserve(static_cast<std::size_t>(
      std::clamp<Nanoseconds>(view.length() / pixel + 2, 0, std::min<Nanoseconds>(lane.size(), 1 << 13))));
  std::size_t stride = 1;
  for (SliceIndex first = firstEndingFrom(trace, lane, view.begin); first < lane.last && start[first] <= view.end;) {
    if (trace.duration(first) >= pixel) {
      marks.push_back({trace.rangeOf(first), first, {first, first + 1}});
      ++first;
      continue;
    }
    // Columns are fixed in time rather than on the screen, so that they do not shimmer while panning.
    const Nanoseconds columnStart = start[first] / pixel * pixel;
    prefetchAround(trace, first + 3 * stride);
    auto last = static_cast<SliceIndex>(partitionNear(
        first + 1, lane.last, first + stride, [&](std::size_t slice) { return start[slice] < columnStart + pixel; }));
    if (trace.duration(last - 1) >= pixel) --last;
    stride = last - first;
    const Nanoseconds busy = trace.lengthOf({first, last});
    const TimeRange range{columnStart, std::max(columnStart + pixel, trace.end(last - 1))};
    marks.push_back({range,
                     findTypical ? typicalOf(trace, {first, last}) : first,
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
    const auto last =
        partitionNear(at, counter.time.size(), at, [&](std::size_t sample) { return times[sample] < limit; });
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
