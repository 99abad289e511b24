#include "core/trace/store/tidy_recording.h"

#include <algorithm>
#include <tuple>

#include <fmt/core.h>

#include "core/base/text.h"

namespace tb {
namespace {

using Block = EventSink::Block;
using Record = EventSink::Record;

SliceInput inputOf(const EventSink& sink, EventSink::TrackKey track, const Record& record) {
  const StringPool& strings = sink.strings;
  const Label& label = sink.labels[record.label];
  return {strings[track.process],
          strings[track.thread],
          strings[label.name],
          strings[label.category],
          strings[record.arguments],
          label.kind,
          record.start,
          record.duration,
          record.id,
          label.fromGraph};
}

void widen(TimeRange& range, TimeRange by) {
  range = {std::min(range.begin, by.begin), std::max(range.end, by.end)};
}

/// A recording's time range, ignoring slices that start at 0. It ends before it begins if there are no others.
TimeRange timesOf(const Recording& recording) {
  TimeRange times{kLatestTime, kEarliestTime};
  for (const EventSink& sink : recording.sinks) {
    for (const Block& block : sink.blocks) widen(times, block.times);
    for (const auto& boundary : sink.boundaries) widen(times, {boundary.record.start, boundary.record.start});
    for (const auto& [key, samples] : sink.series) {
      for (const auto& sample : samples) widen(times, {sample.time, sample.time});
    }
  }
  return times;
}

/// Pairs begin and end events into slices. A stray end is ignored, and an open slice ends with the recording.
void pairBoundaries(Recording& recording, Nanoseconds lastTime) {
  using Half = std::pair<const EventSink*, const EventSink::Boundary*>;
  std::map<std::tuple<std::string_view, std::string_view, std::string_view>, std::vector<Half>> stacks;
  for (const EventSink& sink : recording.sinks) {
    for (const auto& one : sink.boundaries) {
      const StringId process = one.crossesProcesses ? StringId{} : one.track.process;
      stacks[{sink.strings[process], sink.strings[one.track.thread], sink.strings[one.key]}].emplace_back(&sink, &one);
    }
  }
  if (stacks.empty()) return;
  EventSink paired;
  for (auto& [key, halves] : stacks) {
    std::ranges::stable_sort(halves, {},
                             [](Half one) { return std::pair(one.second->record.start, one.second->part); });
    // In the order of their beginnings, so that of two slices with equal times the outer one comes first.
    std::vector<std::pair<Half, Half>> pairs;
    std::vector<std::size_t> open;
    for (const Half& half : halves) {
      if (half.second->opens) {
        open.push_back(pairs.size());
        pairs.emplace_back(half, Half());
      } else if (!open.empty()) {
        const auto processOf = [](Half one) -> const std::string& {
          return one.first->strings[one.second->track.process];
        };
        const auto own = std::find_if(open.rbegin(), open.rend(),
                                      [&](std::size_t at) { return processOf(pairs[at].first) == processOf(half); });
        const auto closed = own != open.rend() ? own.base() - 1 : open.end() - 1;
        pairs[*closed].second = half;
        open.erase(closed);
      }
    }
    for (const auto& [begin, end] : pairs) {
      SliceInput slice = inputOf(*begin.first, begin.second->track, begin.second->record);
      std::string arguments(slice.arguments);
      if (end.first != nullptr) arguments += end.first->strings[end.second->record.arguments];
      slice.arguments = arguments;
      slice.duration =
          std::min(kLongestSlice, (end.first != nullptr ? end.second->record.start : lastTime) - slice.start);
      paired.add(slice);
    }
  }
  paired.finish();
  for (EventSink& sink : recording.sinks) sink.boundaries = {};
  recording.sinks.push_back(std::move(paired));
}

/// Drops PyTorch's slices that start at 0 far from all others: Kineto writes 0 for an unknown time, but other tools
/// start their clocks there. Returns whether any slices at 0 remain.
bool dropUntimed(Recording& recording, TimeRange others) {
  constexpr Nanoseconds kFar = 60'000'000'000;
  const bool farAway = others.begin <= others.end && others.begin > std::max(kFar, others.length());
  bool remain = false;
  for (EventSink& sink : recording.sinks) {
    for (Block& block : sink.blocks) {
      if (!block.startsAtZero) continue;
      std::size_t kept = 0;
      for (const Record& record : block.records) {
        Label& label = sink.labels[record.label];
        if (record.start == 0 && farAway && label.kind != SliceKind::Other) {
          --label.count;
          block.length -= static_cast<std::uint64_t>(record.duration);
          ++recording.untimed;
          continue;
        }
        if (record.start == 0) widen(block.times, {0, record.duration});
        remain |= record.start == 0;
        block.records[kept++] = record;
      }
      block.records = block.records.first(kept);
    }
  }
  return remain;
}

/// Marks XLA's GPU events as kernels. They have no category, so it goes by the process and thread names.
void recogniseXlaKernels(Recording& recording) {
  EventSink kernels;
  for (EventSink& sink : recording.sinks) {
    for (Block& block : sink.blocks) {
      if (block.track.kind != SliceKind::Other) continue;
      const auto process = recording.processNames.find(sink.strings[block.track.process]);
      constexpr std::string_view kPrefix = "/device:GPU:";
      if (process == recording.processNames.end() || !process->second.starts_with(kPrefix)) continue;
      const std::string_view rest = std::string_view(process->second).substr(kPrefix.size());
      const std::string device(rest.substr(0, rest.find(' ')));
      const std::string& thread = recording.threadNames[{process->first, sink.strings[block.track.thread]}];
      for (const Record& record : block.records) {
        SliceInput slice = inputOf(sink, block.track, record);
        slice.process = device;
        if (!thread.empty()) slice.thread = thread;
        slice.kind = thread.starts_with("Stream") ? SliceKind::Kernel : SliceKind::GpuAnnotation;
        kernels.add(slice);
        --sink.labels[record.label].count;
      }
      block.records = {};
    }
  }
  kernels.finish();
  if (!kernels.blocks.empty()) recording.sinks.push_back(std::move(kernels));
}

}  // namespace

std::optional<TimeRange> tidyRecording(Recording& recording) {
  TimeRange times = timesOf(recording);
  if (dropUntimed(recording, times)) times = timesOf(recording);
  pairBoundaries(recording, times.end);
  recogniseXlaKernels(recording);
  if (recording.untimed > 0) {
    recording.notices.push_back(
        fmt::format("Skipped {} that the profiler could not time.", counted(recording.untimed, "event")));
  }
  return times.begin <= times.end ? std::optional(times) : std::nullopt;
}

}  // namespace tb
