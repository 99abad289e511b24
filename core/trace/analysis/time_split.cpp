#include "core/trace/analysis/time_split.h"

#include <algorithm>
#include <numeric>

#include <fmt/core.h>

namespace tb {
namespace {

/// Each rank's first operator track, which is that of the thread with the steps, or else of the busiest.
std::vector<const Track*> mainOperatorTracks(const Trace& trace) {
  std::vector<const Track*> tracks;
  const auto rankOf = [&](const Track& track) { return trace.processes[track.process].rank; };
  for (const Track& track : trace.tracks) {
    if (track.kind == SliceKind::Operator && (tracks.empty() || rankOf(*tracks.back()) != rankOf(track)))
      tracks.push_back(&track);
  }
  return tracks;
}

TimeSplit splitOperators(const Trace& trace, const Track& track, const Scope& scope) {
  std::vector<TimeRange> windows = scope.host;
  if (scope.kind == Scope::Kind::Whole) {
    windows = {trace.rangeOf(track.slices.first)};
    for (const Lane lane : track.lanes) windows[0].end = std::max(windows[0].end, trace.end(lane.last - 1));
  }
  std::array<Nanoseconds, kWorkClasses> self{};
  const auto selfOf = [&](SliceIndex slice) -> Nanoseconds& {
    return self[static_cast<std::size_t>(trace.labelOf(slice).work)];
  };
  for (const SliceIndex slice : track.slices.indices()) {
    const TimeRange range = trace.rangeOf(slice);
    const Nanoseconds length = lengthWithin(windows, range);
    if (length == 0) continue;
    selfOf(slice) += length;
    if (const SliceIndex parent = trace.parent[slice]; parent != kNoSlice)
      selfOf(parent) -=
          range.end <= trace.end(parent) ? length : lengthWithin(windows, {range.begin, trace.end(parent)});
  }
  TimeSplit split;
  for (std::size_t work = 0; work < kWorkClasses; ++work)
    split.byClass[work] = static_cast<double>(std::max<Nanoseconds>(0, self[work])) / scope.stepCount();
  split.idle = std::max(0.0, static_cast<double>(lengthOf(windows)) / scope.stepCount() - split.total());
  return split;
}

}  // namespace

double TimeSplit::total() const {
  return std::accumulate(byClass.begin(), byClass.end(), idle);
}

double TimeSplit::unfused() const {
  double time = onGpu ? 0 : (*this)[WorkClass::Copy];
  for (std::size_t work = 0; work < kWorkClasses; ++work)
    time += isUnfused(static_cast<WorkClass>(work)) ? byClass[work] : 0;
  return time;
}

TimeSplit splitTime(const Trace& trace, const Scope& scope, const std::vector<DeviceTime>& devices) {
  TimeSplit split{.onGpu = !devices.empty()};
  if (split.onGpu) {
    const GpuTime sum = sumOf(devices);
    const double parts = scope.stepCount() * static_cast<double>(devices.size());
    for (std::size_t work = 0; work < kWorkClasses; ++work)
      split.byClass[work] = static_cast<double>(sum.byClass[work]) / parts;
    split.idle = static_cast<double>(sum.idle.total()) / parts;
    return split;
  }
  const std::vector<const Track*> tracks = mainOperatorTracks(trace);
  for (const Track* track : tracks) {
    const TimeSplit own = splitOperators(trace, *track, scope);
    const auto ranks = static_cast<double>(tracks.size());
    for (std::size_t work = 0; work < kWorkClasses; ++work) split.byClass[work] += own.byClass[work] / ranks;
    split.idle += own.idle / ranks;
  }
  return split;
}

bool isDataLoading(std::string_view annotation) {
  return annotation.starts_with("enumerate(DataLoader)");
}

Loading loadingOnCpu(const Trace& trace, const Scope& scope) {
  Loading loading;
  const std::vector<const Track*> mains = mainOperatorTracks(trace);
  for (const Track* main : mains) {
    std::vector<TimeRange> fetches;
    for (const Track& track : trace.tracks) {
      if (track.process != main->process || track.thread != main->thread || track.kind == SliceKind::Python) continue;
      for (const SliceIndex slice : track.slices.indices()) {
        if (!isDataLoading(trace.name(slice)) || !scope.includesHostTime(trace.start[slice])) continue;
        fetches.push_back(trace.rangeOf(slice));
        if (loading.longest == kNoSlice || trace.duration(slice) > trace.duration(loading.longest))
          loading.longest = slice;
      }
    }
    std::ranges::sort(fetches, {}, &TimeRange::begin);
    Scope within{Scope::Kind::Steps, {}, {}, {}};
    for (const TimeRange fetch : fetches) {  // one loader may wrap another
      if (within.host.empty() || fetch.begin >= within.host.back().end) within.host.push_back(fetch);
    }
    if (fetches.empty()) continue;
    const TimeSplit split = splitOperators(trace, *main, within);
    loading.time += (split.idle + split[WorkClass::Cpu]) * within.stepCount() / scope.stepCount() /
                    static_cast<double>(mains.size());
  }
  return loading;
}

std::vector<RankLoad> rankLoads(const Trace& trace, const Scope& scope, const std::vector<DeviceTime>& devices) {
  std::vector<RankLoad> loads;
  for (std::size_t index = 0; index < devices.size(); ++index) {
    const Device& device = trace.devices[index];
    const auto rank = trace.processes[device.process].rank;
    const GpuTime& time = devices[index].time;
    const RankLoad load{rank ? fmt::format("rank {}", *rank) : "GPU " + device.key, rank,
                        static_cast<double>(time.compute) / scope.stepCount(),
                        static_cast<double>(time.communication) / scope.stepCount()};
    // A rank that also touches another GPU is judged by its busiest.
    if (loads.empty() || !rank || loads.back().rank != rank) {
      loads.push_back(load);
    } else if (load.work > loads.back().work) {
      loads.back() = load;
    }
  }
  if (const auto tracks = mainOperatorTracks(trace); devices.empty() && tracks.size() > 1) {
    for (const Track* track : tracks) {
      const TimeSplit split = splitOperators(trace, *track, scope);
      const auto rank = trace.processes[track->process].rank;
      // A CPU's collectives run on other threads, so the main one does not show how long they waited.
      loads.push_back(
          {fmt::format("rank {}", rank.value_or(0)), rank, split.total() - split.idle - split[WorkClass::Collective]});
    }
  }
  if (loads.size() < 2) return {};
  const bool allCommunicate = std::ranges::all_of(loads, [](const RankLoad& load) { return load.communication > 0; });
  std::ranges::stable_sort(loads, {},
                           [&](const RankLoad& load) { return allCommunicate ? load.communication : -load.work; });
  return loads;
}

}  // namespace tb
