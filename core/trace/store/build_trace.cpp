#include "core/trace/store/build_trace.h"

#include <algorithm>
#include <numeric>

#include "core/base/error.h"
#include "core/trace/store/classify.h"
#include "core/trace/store/lanes.h"
#include "core/trace/store/parallel.h"
#include "core/trace/store/sort_runs.h"
#include "core/trace/store/steps.h"
#include "core/trace/store/tidy_recording.h"
#include "core/trace/store/track_plan.h"

namespace tb {
namespace {

/// Maps one sink's ids to the trace's.
struct Renumbering {
  std::vector<StringId> strings;
  std::vector<LabelId> labels;
};

class Builder {
 public:
  Builder(std::vector<Recording> recordings, const std::stop_token& stop)
      : recordings_(std::move(recordings)), stop_(stop) {}

  Trace build() && {
    align();
    plans_ = planTracks(trace_, recordings_, shifts_);
    trace_.notes = recordings_.empty() ? TraceNotes() : std::move(recordings_.front().notes);  // ranks are alike
    mergeStrings();
    fillTracks();
    link();
    classifySlices(trace_);
    trace_.steps = findSteps(trace_);
    if (std::ranges::any_of(recordings_, &Recording::mayLackGpuEvents)) dropUnrecordedSteps(trace_);
    return std::move(trace_);
  }

 private:
  /// Works out what to add to each recording's times.
  void align() {
    std::vector<std::optional<TimeRange>> times;
    TimeRange first{2 * kLatestTime, 2 * kLatestTime};  // the earliest beginning and end, by the wall clock
    Nanoseconds lastBeginning = kEarliestTime;
    for (Recording& recording : recordings_) {
      const auto& own = times.emplace_back(tidyRecording(recording));
      trace_.isCutShort |= recording.isCutShort;
      for (const std::string& notice : recording.notices)
        trace_.notices.push_back(recordings_.size() > 1 ? recording.fileName + ": " + notice : notice);
      if (!own) continue;
      first = {std::min(first.begin, recording.base + own->begin), std::min(first.end, recording.base + own->end)};
      lastBeginning = std::max(lastBeginning, recording.base + own->begin);
    }
    const bool byClock = lastBeginning <= first.end;
    if (!byClock)
      trace_.notices.emplace_back("By their clocks the ranks did not run at the same time, so each starts at 0.");
    for (std::size_t index = 0; index < times.size(); ++index) {
      const TimeRange own = times[index].value_or(TimeRange{});
      shifts_.push_back(byClock && times[index] ? recordings_[index].base - first.begin : -own.begin);
      trace_.range.end = std::max(trace_.range.end, own.end + shifts_.back());
    }
  }

  void mergeStrings() {
    std::map<std::tuple<StringId, StringId, SliceKind, bool>, LabelId> labelIds;
    for (Recording& recording : recordings_) {
      std::vector<Renumbering>& all = renumberings_.emplace_back();
      for (EventSink& sink : recording.sinks) {
        Renumbering& to = all.emplace_back();
        const StringPool own = std::exchange(sink.strings, {});
        for (std::size_t id = 0; id < own.size(); ++id)
          to.strings.push_back(trace_.strings.intern(own[static_cast<StringId>(id)]));
        for (const Label& label : sink.labels) {
          const StringId name = to.strings[static_cast<std::size_t>(label.name)];
          const StringId category = to.strings[static_cast<std::size_t>(label.category)];
          const auto [found, isNew] =
              labelIds.try_emplace({name, category, label.kind, label.fromGraph}, trace_.labels.size());
          if (isNew) trace_.labels.push_back({name, category, label.kind, label.fromGraph});
          trace_.labels[found->second].count += label.count;
          to.labels.push_back(found->second);
        }
      }
    }
  }

  void fillTracks() {
    const std::size_t size = trace_.tracks.empty() ? 0 : trace_.tracks.back().slices.last;
    trace_.start = Column<Nanoseconds>(size);
    trace_.lengthBefore = Column<std::uint64_t>(size + 1);
    trace_.label = Column<LabelId>(size);
    trace_.arguments = Column<StringId>(size);
    trace_.parent = Column<SliceIndex>(size);
    std::vector<std::uint64_t> lengthBefore{0};
    for (const TrackPlan& plan : plans_) {
      lengthBefore.push_back(lengthBefore.back());
      for (const TrackPlan::Source& source : plan.sources) lengthBefore.back() += source.block->length;
    }
    trace_.lengthBefore[size] = lengthBefore.back();

    std::vector<std::size_t> largestFirst(plans_.size());
    std::iota(largestFirst.begin(), largestFirst.end(), 0);
    std::ranges::sort(largestFirst, std::greater(), [&](std::size_t at) { return trace_.tracks[at].slices.size(); });
    tags_.resize(plans_.size());
    inParallel(plans_.size(), [&](std::size_t turn) {
      if (stop_.stop_requested()) throw Cancelled();
      const std::size_t index = largestFirst[turn];
      tags_[index] = fillTrack(trace_, trace_.tracks[index], takeRecords(index), lengthBefore[index]);
      for (const TrackPlan::Source& source : plans_[index].sources) source.block->pages.reset();
    });
  }

  /// Collects a track's records, converted to the trace's times and ids.
  std::vector<const EventSink::Record*> takeRecords(std::size_t track) {
    const TrackPlan& plan = plans_[track];
    std::vector<const EventSink::Record*> records;
    records.reserve(trace_.tracks[track].slices.size());
    const Nanoseconds shift = shifts_[plan.recording];
    for (const TrackPlan::Source& source : plan.sources) {
      const Renumbering& to = renumberings_[plan.recording][source.sink];
      for (EventSink::Record& record : source.block->records) {
        record.start += shift;
        record.label = to.labels[record.label];
        record.arguments = to.strings[static_cast<std::size_t>(record.arguments)];
        records.push_back(&record);
      }
    }
    return records;
  }

  /// Rejects very deep nesting, since finding what encloses a launch visits every level.
  void requireShallow() const {
    constexpr std::size_t kMaxLevels = 4096;
    if (std::ranges::find(trace_.tracks, SliceKind::ApiCall, &Track::kind) == trace_.tracks.end()) return;
    for (const Track& track : trace_.tracks) {
      if (track.kind >= SliceKind::Other || isOnGpu(track.kind) || track.lanes.size() <= kMaxLevels) continue;
      throw Error(Error::Kind::Invalid, "too_large", "The trace nests a thread's events more than 4,096 deep.",
                  "Look for a range that is begun in a loop, and never ended.");
    }
  }

  /// Links slices in parallel. Each task writes what no other reads.
  void link() {
    requireShallow();
    std::vector<std::function<void()>> tasks;
    tasks.emplace_back([this] {
      std::vector<std::vector<std::size_t>> tracksByRecording(recordings_.size());
      for (std::size_t track = 0; track < plans_.size(); ++track)
        tracksByRecording[plans_[track].recording].push_back(track);
      for (const auto& tracks : tracksByRecording) linkById(trace_, tags_, tracks);
      sortRuns(trace_.forwardOfBackward, std::less());
    });
    for (Device& device : trace_.devices) tasks.emplace_back([this, &device] { gatherActivities(device); });
    for (const Track& track : trace_.tracks) {
      if (track.kind == SliceKind::ApiCall) tasks.emplace_back([this, &track] { linkCallsToOperators(trace_, track); });
    }
    inParallel(tasks.size(), [&](std::size_t index) {
      if (stop_.stop_requested()) throw Cancelled();
      tasks[index]();
    });
  }

  void gatherActivities(Device& device) {
    for (const Track& track : std::ranges::equal_range(trace_.tracks, device.process, {}, &Track::process)) {
      if (track.kind != SliceKind::Kernel) continue;
      for (const SliceIndex slice : track.slices.indices()) device.activities.push_back(slice);
    }
    sortRuns(device.activities, [&](SliceIndex a, SliceIndex b) { return trace_.start[a] < trace_.start[b]; });
  }

  std::vector<Recording> recordings_;
  const std::stop_token& stop_;
  Trace trace_;
  std::vector<Nanoseconds> shifts_;                     // by recording
  std::vector<std::vector<Renumbering>> renumberings_;  // by recording and sink
  std::vector<TrackPlan> plans_;                        // by track
  std::vector<std::vector<Tagged>> tags_;               // by track
};

}  // namespace

Trace buildTrace(std::vector<Recording> recordings, const std::stop_token& stop) {
  return Builder(std::move(recordings), stop).build();
}

}  // namespace tb
