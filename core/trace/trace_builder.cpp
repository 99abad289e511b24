#include "core/trace/trace_builder.h"

#include <algorithm>
#include <numeric>
#include <queue>

#include "core/base/text.h"

namespace tb {
namespace {

/// Gives each slice the lowest lane that is free, which for nested slices is their depth.
std::vector<Lane> stackIntoLanes(const Trace& trace, std::vector<SliceIndex> slices) {
  std::stable_sort(slices.begin(), slices.end(), [&](SliceIndex a, SliceIndex b) {
    return std::pair(trace.start[a], -trace.duration[a]) < std::pair(trace.start[b], -trace.duration[b]);
  });
  using Busy = std::pair<Nanoseconds, std::size_t>;  // until when, and which lane
  std::priority_queue<Busy, std::vector<Busy>, std::greater<>> busy;
  std::priority_queue<std::size_t, std::vector<std::size_t>, std::greater<>> idle;
  std::vector<Lane> lanes;
  for (const SliceIndex slice : slices) {
    for (; !busy.empty() && busy.top().first <= trace.start[slice]; busy.pop()) idle.push(busy.top().second);
    if (idle.empty()) {
      idle.push(lanes.size());
      lanes.push_back({{}, {0}});
    }
    Lane& lane = lanes[idle.top()];
    lane.slices.push_back(slice);
    lane.busyBefore.push_back(lane.busyBefore.back() + trace.duration[slice]);
    busy.emplace(trace.end(slice), idle.top());
    idle.pop();
  }
  return lanes;
}

bool isNumber(std::string_view text) {
  return !text.empty() && text.find_first_not_of("-0123456789") == std::string_view::npos;
}

}  // namespace

void TraceBuilder::add(const SliceInput& slice) {
  const TrackKey key{trace_.strings.intern(slice.process), trace_.strings.intern(slice.thread)};
  trace_.track.push_back(trackIndices_.try_emplace(key, trackIndices_.size()).first->second);
  trace_.start.push_back(slice.start);
  trace_.duration.push_back(std::max<Nanoseconds>(0, slice.duration));
  trace_.name.push_back(trace_.strings.intern(slice.name));
  trace_.category.push_back(trace_.strings.intern(slice.category));
  trace_.details.push_back(trace_.strings.intern(slice.details));
  trace_.kind.push_back(slice.kind);
  trace_.correlation.push_back(slice.correlation);
}

void TraceBuilder::nameThread(std::string_view process, std::string_view thread, std::string_view name) {
  threadNames_[{trace_.strings.intern(process), trace_.strings.intern(thread)}] = trimmed(name);
}

Trace TraceBuilder::finish() && {
  shiftToZero();
  makeTracks();
  makeLanes();
  findSteps();
  return std::move(trace_);
}

void TraceBuilder::shiftToZero() {
  if (trace_.size() == 0) return;
  const Nanoseconds first = *std::min_element(trace_.start.begin(), trace_.start.end());
  for (SliceIndex slice = 0; slice < trace_.size(); ++slice) {
    trace_.start[slice] -= first;
    trace_.range.end = std::max(trace_.range.end, trace_.end(slice));
  }
}

void TraceBuilder::makeTracks() {
  struct Draft {
    Track track;
    std::uint32_t index = 0;
    std::size_t work = 0;  // slices that are not the profiler's own
  };
  std::vector<Draft> drafts(trackIndices_.size());
  for (SliceIndex slice = 0; slice < trace_.size(); ++slice) {
    Draft& draft = drafts[trace_.track[slice]];
    draft.track.onGpu |= isGpuActivity(trace_.kind[slice]);
    draft.work += trace_.kind[slice] == SliceKind::Other ? 0 : 1;
  }
  for (const auto& [key, index] : trackIndices_) {
    Draft& draft = drafts[index];
    draft.index = index;
    const std::string& process = trace_.strings[key.process];
    const std::string& thread = trace_.strings[key.thread];
    draft.track.process = isNumber(process) ? (draft.track.onGpu ? "GPU " : "Process ") + process : process;
    draft.track.name = isNumber(thread) ? (draft.track.onGpu ? "Stream " : "Thread ") + thread : thread;
    if (const auto named = threadNames_.find(key); named != threadNames_.end() && !draft.track.onGpu) {
      draft.track.name = named->second;
    }
  }
  // GPUs come first, as they are few and the reason for looking; then the busiest threads.
  const auto order = [](const Draft& draft) {
    return std::tuple(!draft.track.onGpu, draft.track.onGpu ? std::string_view(draft.track.process) : "", ~draft.work,
                      draft.index);
  };
  std::sort(drafts.begin(), drafts.end(), [&](const Draft& a, const Draft& b) { return order(a) < order(b); });
  std::vector<std::uint32_t> position(drafts.size());
  for (Draft& draft : drafts) {
    position[draft.index] = static_cast<std::uint32_t>(trace_.tracks.size());
    trace_.tracks.push_back(std::move(draft.track));
  }
  for (std::uint32_t& track : trace_.track) track = position[track];
}

void TraceBuilder::makeLanes() {
  // On a stream, work has lanes of its own, so that annotations and waits never make it look busy.
  std::vector<std::vector<SliceIndex>> work(trace_.tracks.size());
  std::vector<std::vector<SliceIndex>> rest(trace_.tracks.size());
  for (SliceIndex slice = 0; slice < trace_.size(); ++slice) {
    (isGpuActivity(trace_.kind[slice]) ? work : rest)[trace_.track[slice]].push_back(slice);
  }
  for (std::size_t index = 0; index < trace_.tracks.size(); ++index) {
    std::vector<Lane>& lanes = trace_.tracks[index].lanes;
    lanes = stackIntoLanes(trace_, std::move(work[index]));
    for (Lane& lane : stackIntoLanes(trace_, std::move(rest[index]))) lanes.push_back(std::move(lane));
  }
}

void TraceBuilder::findSteps() {
  std::vector<Step>& steps = trace_.steps;
  for (SliceIndex slice = 0; slice < trace_.size(); ++slice) {
    const bool onCpu = trace_.kind[slice] == SliceKind::Annotation || trace_.kind[slice] == SliceKind::Operator;
    if (onCpu && trace_.strings[trace_.name[slice]].starts_with("ProfilerStep#")) {
      steps.push_back({trace_.strings[trace_.name[slice]], {trace_.start[slice], trace_.end(slice)}});
    }
  }
  std::sort(steps.begin(), steps.end(), [](const Step& a, const Step& b) { return a.range.begin < b.range.begin; });
}

}  // namespace tb
