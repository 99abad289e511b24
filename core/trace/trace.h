#pragma once

#include <cstdint>
#include <limits>
#include <string>
#include <vector>

#include "core/trace/string_pool.h"

namespace tb {

using Nanoseconds = std::int64_t;
using SliceIndex = std::uint32_t;

inline constexpr std::int64_t kNoCorrelation = -1;

struct TimeRange {
  Nanoseconds begin = 0;
  Nanoseconds end = 0;

  Nanoseconds length() const { return end - begin; }
  bool operator==(const TimeRange&) const = default;
};

/// What a slice is, whatever its file calls the category.
enum class SliceKind : std::uint8_t { Kernel, Copy, Memset, ApiCall, Operator, Annotation, Python, Other };

inline bool isGpuActivity(SliceKind kind) {
  return kind <= SliceKind::Memset;
}

/// Slices that do not overlap, in time order: one row of the timeline.
struct Lane {
  std::vector<SliceIndex> slices;
  std::vector<Nanoseconds> busyBefore;  // the total length of the slices before each, and lastly of all
};

/// A thread or a stream. Nested and overlapping slices get further lanes.
struct Track {
  std::string process;
  std::string name;
  bool onGpu = false;
  std::vector<Lane> lanes;
};

struct Step {
  std::string name;
  TimeRange range;  // on the CPU
};

/// A recording, in columns indexed by SliceIndex. Times count from the first slice. Immutable once built, so any
/// thread may read it.
struct Trace {
  std::vector<Nanoseconds> start;
  std::vector<Nanoseconds> duration;
  std::vector<StringId> name;
  std::vector<StringId> category;
  std::vector<StringId> details;  // "key: value" lines
  std::vector<SliceKind> kind;
  std::vector<std::uint32_t> track;
  std::vector<std::int64_t> correlation;  // joins an API call to the GPU work that it launched

  StringPool strings;
  std::vector<Track> tracks;  // in the order to show them
  std::vector<Step> steps;
  TimeRange range;
  std::vector<std::string> notices;  // what was lost or skipped

  SliceIndex size() const { return static_cast<SliceIndex>(start.size()); }
  Nanoseconds end(SliceIndex slice) const { return start[slice] + duration[slice]; }
  /// The GPU work that an API call launched, or the call that launched some GPU work.
  std::vector<SliceIndex> linked(SliceIndex slice) const;
  /// The step of median length, or the whole trace if it has no steps.
  TimeRange typicalStep() const;
};

}  // namespace tb
