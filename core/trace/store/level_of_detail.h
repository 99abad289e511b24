#pragma once

#include <optional>
#include <vector>

#include "core/trace/store/trace.h"

namespace tb {

/// What to draw for part of a lane: one slice, or the short slices that start within one pixel.
struct Mark {
  TimeRange range;
  SliceIndex slice = 0;  // of several, one picked with a chance that grows with its length
  SliceSpan slices;
  float busyShare = 1;  // of the range, so that idle time survives zooming out
};

/// Computes the marks for `view` at `pixel` nanoseconds a pixel. There are at most two for each pixel, and each takes
/// logarithmic time, so the cost does not grow with the number of slices in view. Without `findTypical`, a mark's slice
/// is simply its first, which saves a search.
std::vector<Mark> marksOf(const Trace& trace, Lane lane, TimeRange view, Nanoseconds pixel, bool findTypical = true);

/// The slice at `time`, or else the nearest within `reach`.
std::optional<SliceIndex> sliceNear(const Trace& trace, Lane lane, Nanoseconds time, Nanoseconds reach);

/// The highest value during each of `columns` equal parts of `view`, so that no peak is lost by zooming out. NaN before
/// the first sample.
std::vector<double> peaksOf(const Counter& counter, TimeRange view, std::size_t columns);

}  // namespace tb
