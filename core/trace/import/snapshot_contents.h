#pragma once

#include <deque>

#include "core/trace/import/reading.h"

namespace tb {

/// What is needed of PyTorch's allocator snapshot. Each stack is reduced to an index of `origins`.
struct SnapshotContents {
  enum class Action : std::uint8_t { Other, Allocate, Free, Reserve, Release, OutOfMemory };

  /// An entry of the history, or a block that is in use.
  struct Entry {
    std::uint64_t address = 0;
    std::int64_t bytes = 0;
    std::int64_t microseconds = 0;  // 0 if it was not recorded
    std::uint32_t origin = 0;
    Action action = Action::Other;
  };
  struct Segment {
    std::int64_t device = 0;
    std::uint64_t address = 0;
    std::int64_t bytes = 0;
    bool inGraphPool = false;
    std::vector<Entry> blocks;
  };

  std::vector<Segment> segments;
  std::vector<std::deque<Entry>> histories;  // by device
  std::vector<MemoryOrigin> origins;         // the first is unknown
};

/// Throws Error or Cancelled.
SnapshotContents readSnapshotContents(const ReadRequest& reading);

}  // namespace tb
