#include <unordered_map>

#include <fmt/core.h>

#include "core/base/units.h"
#include "core/trace/import/snapshot_contents.h"

namespace tb {
namespace {

/// Replays one device's history from the state before it, which follows from the history and the state after it.
class HistoryReplay {
 public:
  using Action = SnapshotContents::Action;
  using Entry = SnapshotContents::Entry;

  HistoryReplay(const SnapshotContents& contents, std::int64_t device, Recording& recording)
      : device_(std::to_string(device)), recording_(recording), sink_(recording.sinks.front()) {
    for (const SnapshotContents::Segment& segment : contents.segments) {
      if (segment.device != device) continue;
      reserved_ += static_cast<double>(segment.bytes);
      if (segment.inGraphPool) pools_[segment.address] = static_cast<std::uint64_t>(segment.bytes);
      for (const Entry& block : segment.blocks) live_[block.address != 0 ? block.address : live_.size() + 1] = block;
    }
  }

  void run(const std::deque<Entry>& history, Nanoseconds start) && {
    for (const Entry& entry : std::views::reverse(history)) {
      if (entry.action == Action::Allocate) live_.erase(entry.address);
      // A free has the stack of the free, so who made an earlier block is unknown.
      if (entry.action == Action::Free) live_[entry.address] = {entry.address, entry.bytes};
      reserved_ -= changeOfReserved(entry);
    }
    time_ = (history.empty() ? start : timeOf(history.front())) - 1;
    for (const auto& [address, block] : std::map(live_.begin(), live_.end()))
      change(address, block.bytes, block.origin);
    sink_.addSample(reservedKey_, time_, reserved_);
    for (const Entry& entry : history) {
      time_ = std::max(time_ + 1, timeOf(entry));  // so that each moment has one state
      replay(entry);
    }
  }

  static Nanoseconds timeOf(const Entry& entry) {
    return std::clamp<std::int64_t>(entry.microseconds, 0, kLatestTime / 1000) * 1000;
  }

 private:
  static double changeOfReserved(const Entry& entry) {
    return static_cast<double>(entry.action == Action::Reserve   ? entry.bytes
                               : entry.action == Action::Release ? -entry.bytes
                                                                 : 0);
  }

  void replay(const Entry& entry) {
    if (entry.action == Action::Allocate) {
      live_[entry.address] = entry;
      change(entry.address, entry.bytes, entry.origin);
    } else if (entry.action == Action::Free) {
      if (const auto block = live_.extract(entry.address)) change(entry.address, -block.mapped().bytes, entry.origin);
    } else if (entry.action == Action::OutOfMemory) {
      const std::string asked = formatBytes(static_cast<double>(entry.bytes));
      sink_.add({"Allocator", "GPU " + device_, "Out of memory for " + asked, "oom", {}, SliceKind::Instant, time_});
      if (!std::exchange(ranOut_, true))
        recording_.notices.push_back(fmt::format("GPU {} ran out of memory for {}, with {} allocated and {} reserved.",
                                                 device_, asked, formatBytes(allocated_), formatBytes(reserved_)));
    } else {
      sink_.addSample(reservedKey_, time_, reserved_ += changeOfReserved(entry));
    }
  }

  void change(std::uint64_t address, std::int64_t bytes, std::uint32_t origin) {
    const auto next = pools_.upper_bound(address);
    const bool inPool = next != pools_.begin() && address - std::prev(next)->first < std::prev(next)->second;
    sink_.addSample(allocatedKey_, time_, allocated_ += static_cast<double>(bytes),
                    {address, bytes, inPool ? kGraphPool : origin});
  }

  std::string device_;
  Recording& recording_;
  EventSink& sink_;
  EventSink::SeriesKey allocatedKey_{device_, true, "Memory allocated", true};
  EventSink::SeriesKey reservedKey_{device_, true, "Memory reserved", true};
  std::map<std::uint64_t, std::uint64_t> pools_;  // sizes by address
  std::unordered_map<std::uint64_t, Entry> live_;
  double allocated_ = 0;
  double reserved_ = 0;
  Nanoseconds time_ = 0;
  bool ranOut_ = false;
};

}  // namespace

Recording readAllocatorSnapshot(const ReadRequest& reading) {
  SnapshotContents contents = readSnapshotContents(reading);
  Recording recording;
  recording.sinks.emplace_back();
  std::map<std::int64_t, std::deque<SnapshotContents::Entry>> histories;
  for (const SnapshotContents::Segment& segment : contents.segments) histories[segment.device];
  for (std::size_t device = 0; device < contents.histories.size(); ++device) {
    if (!contents.histories[device].empty())
      histories[static_cast<std::int64_t>(device)] = std::move(contents.histories[device]);
  }
  // A device without a history only has its last state, which goes at the others' start.
  Nanoseconds start = kLatestTime;
  for (const auto& [device, history] : histories) {
    if (!history.empty()) start = std::min(start, HistoryReplay::timeOf(history.front()));
  }
  if (start == kLatestTime) {
    start = 0;
    recording.notices.emplace_back(
        "The snapshot has no history. Call torch.cuda.memory._record_memory_history() first.");
  }
  for (auto& [device, history] : histories)
    HistoryReplay(contents, device, recording).run(std::exchange(history, {}), start);
  recording.sinks.front().finish();
  recording.memoryOrigins = std::move(contents.origins);
  return recording;
}

}  // namespace tb
