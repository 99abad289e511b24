#pragma once

#include <cstdint>
#include <limits>
#include <optional>
#include <ranges>
#include <string>
#include <utility>
#include <vector>

#include "core/trace/store/column.h"
#include "core/trace/store/notes.h"
#include "core/trace/store/string_pool.h"
#include "core/trace/store/work_class.h"

namespace tb {

using Nanoseconds = std::int64_t;
using SliceIndex = std::uint32_t;
using LabelId = std::uint32_t;

inline constexpr SliceIndex kNoSlice = std::numeric_limits<SliceIndex>::max();

struct TimeRange {
  Nanoseconds begin = 0;
  Nanoseconds end = 0;

  Nanoseconds length() const { return end - begin; }
  bool operator==(const TimeRange&) const = default;
};

/// The kind of a slice (an event with a start and a duration), whatever its file calls the category.
enum class SliceKind : std::uint8_t {
  Kernel,
  Copy,
  Memset,
  Graph,  // a whole graph launch, recorded in place of its kernels
  GpuAnnotation,
  Wait,  // of a stream or a device
  Annotation,
  Module,
  Python,
  Operator,
  ApiCall,
  Other,
  Instant
};

inline bool isGpuActivity(SliceKind kind) {
  return kind <= SliceKind::Graph;
}
inline bool isOnGpu(SliceKind kind) {
  return kind <= SliceKind::Wait;
}
/// The kind of the track that a slice goes on: all GPU activities share Kernel.
inline SliceKind trackKindOf(SliceKind kind) {
  return isGpuActivity(kind) ? SliceKind::Kernel : kind;
}

inline constexpr std::string_view kModulePrefix = "nn.Module: ";
/// The category of the time that Nsight Systems says it took itself.
inline constexpr std::string_view kProfilerOverhead = "profiler_overhead";

/// The name, category, kind and class that many slices share.
struct Label {
  StringId name{};
  StringId category{};
  SliceKind kind = SliceKind::Other;
  bool fromGraph = false;  // by its own arguments; its launch may say so too
  WorkClass work = WorkClass::Cpu;
  std::int64_t count = 0;
};

/// A range of consecutive slice indices.
struct SliceSpan {
  SliceIndex first = 0;
  SliceIndex last = 0;  // one past

  SliceIndex size() const { return last - first; }
  bool contains(SliceIndex slice) const { return first <= slice && slice < last; }
  auto indices() const { return std::views::iota(first, last); }
};

/// Slices that do not overlap, in time order: one row of the timeline.
using Lane = SliceSpan;

/// A group of tracks: an operating system process, or a GPU.
struct Process {
  std::string name;
  std::optional<std::int64_t> rank;  // set only if the trace has several ranks
  bool isGpu = false;
};

/// The slices of one kind on a thread or a stream. Nested and overlapping slices get further lanes.
struct Track {
  std::size_t process = 0;
  std::size_t thread = 0;  // the same for the tracks of one thread, which are adjacent
  std::string threadName;
  SliceKind kind = SliceKind::Other;
  SliceSpan slices;
  std::vector<Lane> lanes;
};

/// A GPU that did some work.
struct Device {
  std::string key;  // its number; "RANK:NUMBER" among several ranks
  std::size_t process = 0;
  std::vector<SliceIndex> activities;  // of all its streams, by start
};

/// What a program is doing when it allocates or frees. Of two that nest, the later in this list counts.
enum class MemoryPhase : std::uint8_t { Unknown, Loading, Optimizer, Forward, Backward };

/// What a stack in an allocator snapshot says.
struct MemoryOrigin {
  MemoryPhase phase = MemoryPhase::Unknown;
  std::string source;  // the innermost frame outside torch
};

/// An allocation, or with negative bytes a free.
struct MemoryEvent {
  std::uint64_t address = 0;
  std::int64_t bytes = 0;
  /// Its Track::thread or, if its counter has origins, an index of those or kGraphPool. It may match none.
  std::uint32_t owner = 0;
};
inline constexpr std::uint32_t kGraphPool = std::numeric_limits<std::uint32_t>::max();

/// A time series, such as memory use. Each value holds until the next time.
struct Counter {
  static constexpr std::size_t kBlock = 64;

  std::size_t process = 0;
  std::string name;
  bool inBytes = false;
  std::vector<Nanoseconds> time;
  std::vector<double> value;
  std::vector<double> blockPeak;      // of each kBlock values
  std::vector<MemoryEvent> events;    // one for each value, if the series is what an allocator has handed out
  std::vector<MemoryOrigin> origins;  // only a snapshot has them; the first is unknown
  TraceNotes held;                    // what our runner saw there before the recording
  double least = 0;
  double peak = 0;
};

struct Step {
  std::string name;
  TimeRange range;  // on the host
  TimeRange onGpu;  // from when the GPU was free for the step until it had finished it; steps do not overlap here

  TimeRange extent() const { return {range.begin, onGpu.end}; }
};

/// A recording, in columns indexed by SliceIndex: 28 bytes a slice. Each lane is a span of the columns, and each track
/// a span of lanes. Times count from the first event. Immutable once built, so any thread may read it.
struct Trace {
  Column<Nanoseconds> start;
  /// Prefix sums of the durations, modulo 2^64, ending with the total. A span's length is one subtraction.
  Column<std::uint64_t> lengthBefore;
  Column<LabelId> label;
  Column<StringId> arguments;  // see arguments.h
  /// For GPU work, its launch; for an API call, its operator; otherwise the slice of its track that it starts in.
  Column<SliceIndex> parent;

  StringPool strings;
  std::vector<Label> labels;
  std::vector<Process> processes;  // these three in the order to show them
  std::vector<Track> tracks;
  std::vector<Counter> counters;
  std::vector<Device> devices;
  std::vector<Step> steps;
  std::vector<std::pair<SliceIndex, SliceIndex>> forwardOfBackward;  // sorted
  TimeRange range;
  std::optional<Nanoseconds> gpuRecordedUntil;  // set if the GPUs' events stop before the others
  std::vector<std::string> notices;             // warnings about data that was lost or skipped
  bool isCutShort = false;                      // files are not in time order, so events may be missing anywhere
  TraceNotes notes;

  SliceIndex size() const { return static_cast<SliceIndex>(start.size()); }
  Nanoseconds lengthOf(SliceSpan span) const {
    return static_cast<Nanoseconds>(lengthBefore[span.last] - lengthBefore[span.first]);
  }
  Nanoseconds duration(SliceIndex slice) const { return lengthOf({slice, slice + 1}); }
  Nanoseconds end(SliceIndex slice) const { return start[slice] + duration(slice); }
  TimeRange rangeOf(SliceIndex slice) const { return {start[slice], end(slice)}; }
  const Label& labelOf(SliceIndex slice) const { return labels[label[slice]]; }
  SliceKind kind(SliceIndex slice) const { return labelOf(slice).kind; }
  const std::string& name(SliceIndex slice) const { return strings[labelOf(slice).name]; }

  std::size_t trackIndexOf(SliceIndex slice) const;
  const Track& trackOf(SliceIndex slice) const { return tracks[trackIndexOf(slice)]; }
  /// The track of that kind on the same thread, or null.
  const Track* sibling(const Track& track, SliceKind wanted) const;
  /// The part of a lane that starts within `times`, its end excluded.
  SliceSpan startingIn(Lane lane, TimeRange times) const;
  /// The index of the step of median length. There must be steps.
  std::size_t medianStep() const;
};

}  // namespace tb
