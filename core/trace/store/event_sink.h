#pragma once

#include <map>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "core/trace/store/trace.h"

namespace tb {

inline constexpr std::int64_t kNoId = -1;
/// Readers keep within these, so that sums and differences of times cannot overflow.
inline constexpr Nanoseconds kLatestTime = 3'000'000'000'000'000'000;  // the year 2065
inline constexpr Nanoseconds kEarliestTime = -kLatestTime / 4;
inline constexpr Nanoseconds kLongestSlice = 10'000'000'000'000'000;  // 115 days

struct SliceInput {
  std::string_view process;
  std::string_view thread;
  std::string_view name;
  std::string_view category;
  std::string_view arguments;
  SliceKind kind = SliceKind::Other;
  Nanoseconds start = 0;
  Nanoseconds duration = 0;
  /// The id that links an API call to its GPU work, or a forward operator to its backward one.
  std::int64_t id = kNoId;
  bool fromGraph = false;
};

/// Collects one reader thread's events, in any order. buildTrace() merges the sinks, using the nested types.
class EventSink {
 public:
  struct Record {
    Nanoseconds start;
    Nanoseconds duration;
    std::int64_t id;
    LabelId label;
    StringId arguments;
  };
  struct TrackKey {
    StringId process;
    StringId thread;
    SliceKind kind;
    auto operator<=>(const TrackKey&) const = default;
  };
  /// One track's records from one part of the file.
  struct Block {
    TrackKey track;
    std::uint64_t part = 0;
    std::span<Record> records;
    std::shared_ptr<void> pages;  // shared with the track's neighbouring blocks, and returned with the last of them
    std::uint64_t length = 0;     // of all its records
    TimeRange times;              // without those that start at 0
    bool startsAtZero = false;
  };
  /// One half of a slice that is written as two events.
  struct Boundary {
    TrackKey track;
    StringId key;
    bool opens = false;
    bool crossesProcesses = false;
    std::uint64_t part = 0;
    Record record;
  };
  struct SeriesKey {
    std::string process;
    bool onGpu = false;
    std::string name;
    bool inBytes = false;
    bool changes = false;  // the samples are deltas rather than values
    auto operator<=>(const SeriesKey&) const = default;
  };
  struct Sample {
    Nanoseconds time;
    double value;
    std::uint64_t part;
    MemoryEvent event;  // without bytes, unless the value is what an allocator has handed out
  };

  /// Starts a part of the file. Parts are numbered in file order, which breaks ties between equal times.
  void startPart(std::uint64_t part);
  void add(const SliceInput& slice);
  /// Adds a begin or end event. An end closes its thread's latest open begin with the same `key`. If it
  /// `crossesProcesses` and its own process has none, it closes another's.
  void addBoundary(const SliceInput& slice, bool opens, std::string_view key = {}, bool crossesProcesses = false);
  void addSample(const SeriesKey& key, Nanoseconds time, double value, const MemoryEvent& event = {}) {
    series[key].push_back({time, value, part_, event});
  }
  /// What a Chrome trace's MemoryEvent has as its owner until the threads are numbered.
  static std::uint32_t threadKey(std::string_view process, std::string_view thread) {
    const std::hash<std::string_view> hash;
    return static_cast<std::uint32_t>(hash(process) * 31 + hash(thread));
  }
  /// Flushes the pending records. Call it after the last event.
  void finish();

  StringPool strings;
  std::vector<Label> labels;
  std::vector<Block> blocks;
  std::vector<Boundary> boundaries;
  std::map<SeriesKey, std::deque<Sample>> series;

 private:
  struct OpenTrack {
    TrackKey key;
    std::vector<Record> records = {};
    std::shared_ptr<void> pages = {};
    std::span<Record> room = {};
    std::size_t stored = 0;
  };
  struct RecentTrack {
    const std::string* process = nullptr;
    const std::string* thread = nullptr;
    std::size_t index = 0;
  };

  LabelId labelFor(const SliceInput& slice);
  OpenTrack& trackFor(const SliceInput& slice, SliceKind kind);
  Record recordOf(const SliceInput& slice);
  void flush();
  void store(OpenTrack& track);

  std::uint64_t part_ = 0;
  std::vector<OpenTrack> tracks_;
  std::vector<std::size_t> touched_;  // in this part
  std::map<TrackKey, std::size_t> trackIndices_;
  RecentTrack recent_[static_cast<std::size_t>(SliceKind::Instant) + 1];  // by kind
  struct LabelLink {
    const std::string* category;
    SliceKind givenKind;
    LabelId next;  // with the same name
  };
  std::vector<LabelId> firstLabelOfName_;
  std::vector<LabelLink> labelLinks_;
};

/// All that was read from one file.
struct Recording {
  std::vector<EventSink> sinks;
  std::string fileName;
  Nanoseconds base = 0;  // add it to get wall-clock times
  std::optional<std::int64_t> rank;
  std::map<std::string, std::string, std::less<>> processNames;
  std::map<std::string, std::string, std::less<>> gpuNames;
  std::map<std::pair<std::string, std::string>, std::string> threadNames;
  std::vector<MemoryOrigin> memoryOrigins;
  std::vector<std::string> notices;
  bool isCutShort = false;
  TraceNotes notes;
  bool mayLackGpuEvents = false;  // by the profiler's own warning
  std::size_t untimed = 0;        // events left out because the profiler could not time them
};

}  // namespace tb
