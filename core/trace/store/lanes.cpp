#include "core/trace/store/lanes.h"

#include <queue>

#include "core/trace/store/sort_runs.h"

namespace tb {
namespace {

using Record = EventSink::Record;

/// Assigns each slice a free lane. Slices must come in order of their start.
class LanePicker {
 public:
  std::size_t pick(const Record& record) {
    const Nanoseconds end = record.start + record.duration;
    for (std::size_t lane = 0; lane < shallow_.size(); ++lane) {
      if (shallow_[lane] > record.start) continue;
      shallow_[lane] = end;
      return lane;
    }
    if (shallow_.size() < kShallowLanes) {
      shallow_.push_back(end);
      return shallow_.size() - 1;
    }
    std::size_t lane = kShallowLanes + deep_.size();
    if (!deep_.empty() && deep_.top().first <= record.start) {
      lane = deep_.top().second;
      deep_.pop();
    }
    deep_.emplace(end, lane);
    return lane;
  }

 private:
  /// Deeper than any call stack. Below that any free lane will do, so that a heap can replace the scan.
  static constexpr std::size_t kShallowLanes = 256;
  using Busy = std::pair<Nanoseconds, std::size_t>;  // until when, and which lane

  std::vector<Nanoseconds> shallow_;  // when each becomes free
  std::priority_queue<Busy, std::vector<Busy>, std::greater<>> deep_;
};

/// Where a lane's next slice goes.
struct Cursor {
  SliceIndex slice = 0;
  std::uint64_t lengthBefore = 0;
};

/// Sizes and positions the lanes. The picking is repeated later, which is cheaper than storing each slice's lane.
std::vector<Cursor> placeLanes(Track& track, const std::vector<const Record*>& records, std::uint64_t lengthBefore) {
  std::vector<Cursor> cursors;
  LanePicker picker;
  for (const Record* record : records) {
    const std::size_t lane = picker.pick(*record);
    if (lane == cursors.size()) cursors.emplace_back();
    cursors[lane].slice += 1;
    cursors[lane].lengthBefore += static_cast<std::uint64_t>(record->duration);
  }
  Cursor next{track.slices.first, lengthBefore};
  for (Cursor& cursor : cursors) {
    const Cursor size = std::exchange(cursor, next);
    next = {next.slice + size.slice, next.lengthBefore + size.lengthBefore};
    track.lanes.push_back({cursor.slice, next.slice});
  }
  return cursors;
}

}  // namespace

std::vector<Tagged> fillTrack(Trace& trace, Track& track, std::vector<const Record*> records,
                              std::uint64_t lengthBefore) {
  const bool isWork = track.kind == SliceKind::Kernel;
  // A stream runs its work in order, so there the one that ends first came first; elsewhere the longer is the outer.
  sortRuns(records, [isWork](const Record* a, const Record* b) {
    if (a->start != b->start) return a->start < b->start;
    return isWork ? a->duration < b->duration : a->duration > b->duration;
  });
  std::vector<Cursor> cursors = placeLanes(track, records, lengthBefore);

  const bool hasIds = isWork || track.kind == SliceKind::ApiCall || track.kind == SliceKind::Operator;
  std::vector<Tagged> tags;
  tags.reserve(hasIds ? records.size() : 0);
  std::vector<std::pair<SliceIndex, Nanoseconds>> open{{kNoSlice, std::numeric_limits<Nanoseconds>::max()}};
  LanePicker picker;
  for (const Record* record : records) {
    Cursor& cursor = cursors[picker.pick(*record)];
    const SliceIndex slice = cursor.slice++;
    trace.start[slice] = record->start;
    trace.lengthBefore[slice] = cursor.lengthBefore;
    cursor.lengthBefore += static_cast<std::uint64_t>(record->duration);
    trace.label[slice] = record->label;
    trace.arguments[slice] = record->arguments;
    while (open.back().second <= record->start) open.pop_back();
    trace.parent[slice] = open.back().first;
    if (!isWork) open.emplace_back(slice, record->start + record->duration);
    if (hasIds && record->id != kNoId) tags.push_back({record->id, slice});
  }
  return tags;
}

}  // namespace tb
