#include "core/trace/store/level_of_detail.h"

#include <algorithm>
#include <cmath>

namespace tb {
namespace {

constexpr SliceIndex kSampled = 8;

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

/// Where the slices of each column end. Columns are fixed in time rather than on the screen, so that they do not
/// shimmer while panning.
class ColumnEnds {
 public:
  /// `slices` are all that start in the columns from `firstColumn` to `lastColumn`, and are not empty.
  ColumnEnds(const Trace& trace, SliceSpan slices, Nanoseconds firstColumn, Nanoseconds lastColumn, Nanoseconds pixel)
      : trace_(trace), last_(slices.last), firstColumn_(firstColumn), pixel_(pixel) {
    constexpr SliceIndex kWorthSearching = 6;  // slices in a column
    if (slices.size() / kWorthSearching <= lastColumn - firstColumn) return;
    // All the searches take each step together. None then waits for another, so their cache misses overlap.
    ends_.assign(static_cast<std::size_t>(lastColumn - firstColumn + 1), slices.first);
    const Nanoseconds* start = trace.start.data();
    for (SliceIndex left = slices.size(); left > 0; left /= 2) {
      const SliceIndex step = left - left / 2;
      Nanoseconds limit = firstColumn * pixel;
      for (SliceIndex& end : ends_) {
        limit += pixel;
        end += step * static_cast<SliceIndex>(start[end + step - 1] < limit);
      }
    }
  }

  /// The end of the slices that start in `column`. `slice` is one of them.
  SliceIndex of(Nanoseconds column, SliceIndex slice) const {
    if (ends_.empty()) {
      while (slice < last_ && trace_.start[slice] < (column + 1) * pixel_) ++slice;
      return slice;
    }
    constexpr std::size_t kAhead = 8;
    const auto at = static_cast<std::size_t>(column - firstColumn_);
    const SliceIndex later = ends_[std::min(at + kAhead, ends_.size() - 1)];
    if (later > 0 && later + kSampled < trace_.size()) {
      __builtin_prefetch(&trace_.lengthBefore[later - 1]);
      __builtin_prefetch(&trace_.lengthBefore[later + kSampled]);
      __builtin_prefetch(&trace_.start[later]);
    }
    return ends_[at];
  }

 private:
  const Trace& trace_;
  SliceIndex last_;
  Nanoseconds firstColumn_;
  Nanoseconds pixel_;
  std::vector<SliceIndex> ends_;  // empty where walking through the slices is quicker
};

/// Picks a slice to represent a span: the one at half the busy time of the first few, which are already in cache.
SliceIndex typicalOf(const Trace& trace, SliceSpan slices) {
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
  SliceIndex first = firstEndingFrom(trace, lane, view.begin);
  if (first == lane.last || start[first] > view.end) return marks;
  const Nanoseconds firstColumn = std::max(start[first], view.begin - pixel) / pixel;
  const Nanoseconds lastColumn = std::min(start[lane.last - 1], view.end) / pixel;
  const SliceSpan shown{first, trace.startingIn(lane, {start[first], (lastColumn + 1) * pixel}).last};
  const ColumnEnds ends(trace, shown, std::min(firstColumn, lastColumn), lastColumn, pixel);
  marks.reserve(static_cast<std::size_t>(std::clamp<Nanoseconds>(lastColumn - firstColumn + 2, 1, shown.size())));
  while (first < shown.last && start[first] <= view.end) {
    if (trace.duration(first) >= pixel) {
      marks.push_back({trace.rangeOf(first), first, {first, first + 1}});
      ++first;
      continue;
    }
    const Nanoseconds column = start[first] / pixel;
    const Nanoseconds columnStart = column * pixel;
    SliceIndex last = ends.of(column, first);
    if (trace.duration(last - 1) >= pixel) --last;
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
