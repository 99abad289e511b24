#include "core/trace/store/event_sink.h"

#include <algorithm>

namespace tb {
namespace {

constexpr LabelId kNoLabel = std::numeric_limits<LabelId>::max();

/// Refines a slice's kind by its name, which can be more specific than its category.
SliceKind refined(SliceKind kind, std::string_view name) {
  using enum SliceKind;
  // ONNX Runtime and XLA file copies under kernels.
  if (kind == Kernel) return name.starts_with("Memcpy") ? Copy : name.starts_with("Memset") ? Memset : Kernel;
  if (kind != Annotation && kind != Operator && kind != Python) return kind;
  if (name.starts_with(kModulePrefix)) return Module;
  if (name.starts_with("ProfilerStep#")) return Annotation;
  // Its self time is that of the fused CPU kernels, which have no events of their own.
  if (name.starts_with("## Call CompiledFxGraph")) return Operator;
  return kind;
}

}  // namespace

LabelId EventSink::labelFor(const SliceInput& slice) {
  const StringId name = strings.intern(slice.name);
  const auto slot = static_cast<std::size_t>(name);
  if (slot >= firstLabelOfName_.size()) firstLabelOfName_.resize(strings.size() * 2, kNoLabel);
  for (LabelId id = firstLabelOfName_[slot]; id != kNoLabel; id = labelLinks_[id].next) {
    const LabelLink& link = labelLinks_[id];
    if (link.givenKind == slice.kind && labels[id].fromGraph == slice.fromGraph && *link.category == slice.category)
      return id;
  }
  const auto id = static_cast<LabelId>(labels.size());
  const StringId category = strings.intern(slice.category);
  labels.push_back({name, category, refined(slice.kind, slice.name), slice.fromGraph});
  labelLinks_.push_back({&strings[category], slice.kind, std::exchange(firstLabelOfName_[slot], id)});
  return id;
}

EventSink::OpenTrack& EventSink::trackFor(const SliceInput& slice, SliceKind kind) {
  RecentTrack& recent = recent_[static_cast<std::size_t>(kind)];
  if (recent.thread == nullptr || *recent.thread != slice.thread || *recent.process != slice.process) {
    const TrackKey key{strings.intern(slice.process), strings.intern(slice.thread), kind};
    const auto [found, isNew] = trackIndices_.try_emplace(key, tracks_.size());
    if (isNew) tracks_.push_back({key});
    recent = {&strings[key.process], &strings[key.thread], found->second};
  }
  if (tracks_[recent.index].records.empty()) touched_.push_back(recent.index);
  return tracks_[recent.index];
}

EventSink::Record EventSink::recordOf(const SliceInput& slice) {
  return {slice.start, std::max<Nanoseconds>(0, slice.duration), slice.id, labelFor(slice),
          strings.intern(slice.arguments)};
}

void EventSink::add(const SliceInput& slice) {
  const Record record = recordOf(slice);
  trackFor(slice, trackKindOf(labels[record.label].kind)).records.push_back(record);
}

void EventSink::addBoundary(const SliceInput& slice, bool opens, std::string_view key, bool crossesProcesses) {
  const TrackKey track{strings.intern(slice.process), strings.intern(slice.thread), SliceKind::Other};
  boundaries.push_back({track, strings.intern(key), opens, crossesProcesses, part_, recordOf(slice)});
}

void EventSink::startPart(std::uint64_t part) {
  flush();
  part_ = part;
}

void EventSink::flush() {
  for (const std::size_t index : touched_) store(tracks_[index]);
  touched_.clear();
}

void EventSink::finish() {
  flush();
  tracks_.clear();  // the blocks alone now hold the pages
}

void EventSink::store(OpenTrack& track) {
  // Large stretches come from the system rather than the heap, which would keep them after the track is built.
  constexpr std::size_t kSmall = 4096;
  constexpr std::size_t kLarge = (std::size_t{1} << 20) / sizeof(Record);
  const std::size_t count = track.records.size();
  if (track.room.size() < count) {
    const std::size_t capacity = track.stored < kSmall ? count : std::max(count, kLarge);
    track.pages = capacity < kSmall ? std::shared_ptr<void>(std::make_unique_for_overwrite<Record[]>(capacity))
                                    : mapPages(capacity * sizeof(Record));
    track.room = {static_cast<Record*>(track.pages.get()), capacity};
  }
  Block block{track.key, part_, track.room.first(count), track.pages, 0, {kLatestTime, kEarliestTime}};
  std::ranges::copy(track.records, block.records.begin());
  for (const Record& record : track.records) {
    block.length += static_cast<std::uint64_t>(record.duration);
    block.startsAtZero |= record.start == 0;
    if (record.start != 0)
      block.times = {std::min(block.times.begin, record.start),
                     std::max(block.times.end, record.start + record.duration)};
    ++labels[record.label].count;
  }
  blocks.push_back(std::move(block));
  track.room = track.room.subspan(count);
  track.stored += count;
  track.records.clear();
}

}  // namespace tb
