#include "core/trace/store/track_plan.h"

#include <algorithm>
#include <tuple>

#include <fmt/core.h>

#include "core/base/error.h"
#include "core/base/text.h"
#include "core/trace/store/sort_runs.h"

namespace tb {
namespace {

struct ThreadDraft {
  std::map<SliceKind, std::vector<TrackPlan::Source>> tracks;
  std::size_t work = 0;  // slices that are PyTorch's or CUDA's
  bool hasSteps = false;
};

struct ProcessDraft {
  std::map<std::string, ThreadDraft> threads;
  std::map<EventSink::SeriesKey, std::vector<EventSink::Sample>> series;
  std::size_t work = 0;
};

/// Identifies a process or a GPU. The id alone would not: in a container, a pid can equal a GPU's number.
struct ProcessKey {
  bool isGpu = false;
  std::string id;
  auto operator<=>(const ProcessKey&) const = default;
};

bool isNumber(std::string_view text) {
  return !text.empty() && text.find_first_not_of("-0123456789") == std::string_view::npos;
}

/// A sort key that puts "9" before "10".
auto naturalOrder(std::string_view id) {
  return std::tuple(id.starts_with('-'), id.size(), id);
}

std::map<ProcessKey, ProcessDraft> draftProcesses(Recording& recording) {
  std::map<ProcessKey, ProcessDraft> drafts;
  for (std::size_t index = 0; index < recording.sinks.size(); ++index) {
    EventSink& sink = recording.sinks[index];
    for (EventSink::Block& block : sink.blocks) {
      if (block.records.empty()) continue;
      const SliceKind kind = block.track.kind;
      ProcessDraft& process = drafts[{isOnGpu(kind), sink.strings[block.track.process]}];
      ThreadDraft& thread = process.threads[sink.strings[block.track.thread]];
      thread.tracks[kind].push_back({index, &block});
      const std::size_t work = kind < SliceKind::Other ? block.records.size() : 0;
      thread.work += work;
      process.work += work;
      thread.hasSteps |= kind == SliceKind::Annotation && std::ranges::any_of(block.records, [&](const auto& record) {
                           return sink.strings[sink.labels[record.label].name].starts_with("ProfilerStep#");
                         });
    }
    for (auto& [key, samples] : std::exchange(sink.series, {})) {
      auto& all = drafts[{key.onGpu, key.process}].series[key];
      if (all.empty()) all.reserve(samples.size());
      for (; !samples.empty(); samples.pop_front()) all.push_back(samples.front());  // which frees them on the way
    }
  }
  return drafts;
}

std::string processName(const Recording& recording, const ProcessKey& key) {
  const auto& names = key.isGpu ? recording.gpuNames : recording.processNames;
  auto found = names.find(key.id);
  // ROCm numbers the GPUs in its events otherwise than in its list, which does not matter if they are all alike.
  const auto isLikeFirst = [&](const auto& entry) { return entry.second == names.begin()->second; };
  if (key.isGpu && found == names.end() && std::ranges::all_of(names, isLikeFirst)) found = names.begin();
  const std::string given = found != names.end() ? std::string(trimmed(found->second)) : "";
  if (key.isGpu) return (isNumber(key.id) ? "GPU " : "") + key.id + (given.empty() ? "" : " · " + given);
  if (given.empty()) return isNumber(key.id) ? "Process " + key.id : key.id.empty() ? "Process" : key.id;
  return isNumber(key.id) && !contains(given, key.id) ? given + " · " + key.id : given;
}

std::string threadName(const Recording& recording, const ProcessKey& process, const std::string& id) {
  const auto found = recording.threadNames.find({process.id, id});
  std::string name(found != recording.threadNames.end() ? trimmed(found->second) : id);
  if (process.isGpu && id == "-1") return "Whole device";
  if (name.empty() || isNumber(name)) name = (process.isGpu ? "Stream " : "Thread ") + id;
  if (name.starts_with("stream ")) name[0] = 'S';
  if (name.starts_with("thread ")) name[0] = 'T';
  return std::string(trimmed(name));
}

Counter makeCounter(const EventSink::SeriesKey& key, std::vector<EventSink::Sample> samples, Nanoseconds shift) {
  sortRuns(samples, [](const auto& a, const auto& b) { return std::tie(a.time, a.part) < std::tie(b.time, b.part); });
  Counter counter;
  counter.name = key.name;
  counter.inBytes = key.inBytes;
  const bool hasEvents = std::ranges::any_of(samples, [](const auto& sample) { return sample.event.bytes != 0; });
  counter.time.reserve(samples.size());
  counter.value.reserve(samples.size());
  counter.events.reserve(hasEvents ? samples.size() : 0);
  double value = 0;
  for (const EventSink::Sample& sample : samples) {
    value = key.changes ? value + sample.value : sample.value;
    if (counter.value.size() % Counter::kBlock == 0) counter.blockPeak.push_back(value);
    counter.blockPeak.back() = std::max(counter.blockPeak.back(), value);
    counter.time.push_back(sample.time + shift);
    counter.value.push_back(value);
    if (hasEvents) counter.events.push_back(sample.event);
  }
  counter.least = std::ranges::min(counter.value);
  counter.peak = std::ranges::max(counter.blockPeak);
  return counter;
}

void nameOwners(Counter& counter, const Recording& recording, const std::map<std::uint32_t, std::size_t>& threads) {
  if (!counter.events.empty()) counter.origins = recording.memoryOrigins;
  if (!counter.origins.empty()) return;
  for (MemoryEvent& event : counter.events) {
    const auto thread = threads.find(event.owner);
    event.owner = static_cast<std::uint32_t>(thread != threads.end() ? thread->second : -1);
  }
}

/// Makes an allocator's series start from all that our runner saw on its device. A CPU's own counts from the start of
/// the recording, and a GPU's lacks the free parts of graph pools.
void addHeld(Counter& counter, const Recording& recording, const ProcessKey& process) {
  const TraceNote* all = findNote(recording.notes, "memory", "device", process.isGpu ? "cuda:" + process.id : "cpu");
  if (all == nullptr || counter.events.empty()) return;
  const double more =
      all->amount("bytes").value_or(0) - (counter.value.front() - static_cast<double>(counter.events.front().bytes));
  for (std::vector<double>* values : {&counter.value, &counter.blockPeak}) {
    for (double& value : *values) value += more;
  }
  counter.least += more;
  counter.peak += more;
  std::ranges::copy_if(recording.notes, std::back_inserter(counter.held),
                       [](const TraceNote& note) { return note.kind() == "held"; });
}

template <typename Map, typename Order>
std::vector<typename Map::value_type*> ordered(Map& map, Order order) {
  std::vector<typename Map::value_type*> entries;
  entries.reserve(map.size());
  for (auto& entry : map) entries.push_back(&entry);
  std::ranges::sort(entries, {}, [&](const auto* entry) { return order(entry->first, entry->second); });
  return entries;
}

void addTrack(Trace& trace, Track track, const TrackPlan& plan) {
  std::size_t last = trace.tracks.empty() ? 0 : trace.tracks.back().slices.last;
  track.slices.first = static_cast<SliceIndex>(last);
  for (const TrackPlan::Source& source : plan.sources) last += source.block->records.size();
  if (last >= kNoSlice) {
    throw Error(Error::Kind::Invalid, "too_large", "The trace has more than 4 billion slices.",
                "Open fewer ranks, or record fewer steps.");
  }
  track.slices.last = static_cast<SliceIndex>(last);
  trace.tracks.push_back(std::move(track));
}

}  // namespace

std::vector<TrackPlan> planTracks(Trace& trace, std::vector<Recording>& recordings,
                                  const std::vector<Nanoseconds>& shifts) {
  // GPUs come first, as they are few and the reason for looking; then the thread with the steps, and the busiest.
  const auto processOrder = [](const ProcessKey& key, const ProcessDraft& draft) {
    return std::tuple(!key.isGpu, key.isGpu ? 0 : ~draft.work, naturalOrder(key.id));
  };
  const auto threadOrder = [](const std::string& id, const ThreadDraft& draft) {
    return std::tuple(!draft.hasSteps, !draft.tracks.contains(SliceKind::Kernel), ~draft.work, naturalOrder(id));
  };
  std::vector<TrackPlan> plans;
  std::size_t threads = 0;
  for (std::size_t index = 0; index < recordings.size(); ++index) {
    Recording& recording = recordings[index];
    const auto rank = recordings.size() > 1 ? recording.rank : std::nullopt;
    auto drafts = draftProcesses(recording);
    const std::size_t firstCounter = trace.counters.size();
    std::map<std::uint32_t, std::size_t> threadsByKey;
    for (auto* entry : ordered(drafts, processOrder)) {
      auto& [key, draft] = *entry;
      const std::size_t process = trace.processes.size();
      trace.processes.push_back(
          {(rank ? fmt::format("Rank {} · ", *rank) : "") + processName(recording, key), rank, key.isGpu});
      bool didWork = false;
      for (auto* thread : ordered(draft.threads, threadOrder)) {
        for (auto& [kind, sources] : thread->second.tracks) {
          std::ranges::stable_sort(sources, {}, [](const TrackPlan::Source& source) { return source.block->part; });
          plans.push_back({index, std::move(sources)});
          addTrack(trace, {process, threads, threadName(recording, key, thread->first), kind, {}, {}}, plans.back());
          didWork |= kind == SliceKind::Kernel;
        }
        threadsByKey[EventSink::threadKey(key.id, thread->first)] = threads++;
      }
      if (didWork) trace.devices.push_back({(rank ? fmt::format("{}:", *rank) : "") + key.id, process, {}});
      for (auto& [series, samples] : draft.series) {
        trace.counters.push_back(makeCounter(series, std::move(samples), shifts[index]));
        trace.counters.back().process = process;
        addHeld(trace.counters.back(), recording, key);
      }
    }
    for (Counter& counter : trace.counters | std::views::drop(firstCounter))
      nameOwners(counter, recording, threadsByKey);
  }
  return plans;
}

}  // namespace tb
