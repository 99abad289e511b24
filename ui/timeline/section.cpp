#include "ui/timeline/section.h"

#include <algorithm>
#include <map>

#include "ui/base/strings.h"

namespace tb::ui {
namespace {

constexpr int kTrackGap = 5;

QString nameOfTrack(const Trace& trace, const Track& track) {
  const std::string& category = trace.strings[trace.labelOf(track.slices.first).category];
  switch (track.kind) {
    case SliceKind::Kernel: return qs(track.threadName);
    case SliceKind::GpuAnnotation: return qs(track.threadName) + " ranges";
    case SliceKind::Wait: return qs(track.threadName) + " waits";
    case SliceKind::Annotation: return category.starts_with("nvtx") ? "NVTX" : "Ranges";
    case SliceKind::Module: return "Modules";
    case SliceKind::Python: return "Python";
    case SliceKind::Operator: return "Operators";
    case SliceKind::ApiCall:
      return trace.name(track.slices.first).starts_with("hip") ? "HIP API"
             : category.ends_with("u_runtime")                 ? "Runtime API"
                                                               : "CUDA API";
    case SliceKind::Instant: return "Marks";
    default: return "Events";
  }
}

}  // namespace

Section::Section(ShownTrace trace, int laneHeight) : shown(std::move(trace)), laneHeight_(laneHeight) {
  makeGroups();
  foldDetails();
  layOut();
}

void Section::makeGroups() {
  const Trace& all = trace();
  for (const Track& track : all.tracks) items_.push_back({.name = nameOfTrack(all, track), .track = &track});
  for (const Counter& counter : all.counters) items_.push_back({.name = qs(counter.name), .counter = &counter});

  // A GPU is one group with its counters. A program's counters come after its first thread.
  std::map<std::pair<std::size_t, std::size_t>, Group> byPlace;
  std::map<std::size_t, std::size_t> firstThreads;
  for (std::size_t index = 0; index < items_.size(); ++index) {
    const Track* track = items_[index].track;
    const std::size_t place = track != nullptr ? track->process : items_[index].counter->process;
    const Process& process = all.processes[place];
    if (track != nullptr) firstThreads.try_emplace(place, track->thread);
    const std::size_t order = process.isGpu ? 0 : track != nullptr ? 2 * track->thread : 2 * firstThreads[place] + 1;
    const Group fresh = process.isGpu ? Group{qs(process.name), {}}
                                      : Group{track != nullptr ? qs(track->threadName) : "Counters", qs(process.name)};
    byPlace.try_emplace({place, order}, fresh).first->second.items.push_back(index);
  }
  for (auto& [place, group] : byPlace) {
    for (const std::size_t item : group.items) items_[item].group = groups_.size();
    groups_.push_back(std::move(group));
  }
}

/// Folds deep secondary tracks, so that the kernels or operators are on the first screen.
void Section::foldDetails() {
  constexpr std::size_t kMaxOpenLanes = 12;
  const Trace& all = trace();
  const bool hasOperators = std::ranges::find(all.tracks, SliceKind::Operator, &Track::kind) != all.tracks.end();
  if (!hasOperators && all.devices.empty()) return;
  for (Item& item : items_) {
    if (item.track == nullptr) continue;
    const bool isMain = item.track->kind == (all.devices.empty() ? SliceKind::Operator : SliceKind::Kernel);
    item.folded = !isMain && item.track->lanes.size() > (item.track->kind == SliceKind::Python ? 3 : kMaxOpenLanes);
  }
  const bool manyRanks = all.devices.size() > 2 && all.processes.front().rank;
  for (Group& group : groups_) {
    const Track* first = items_[group.items.front()].track;
    if (first == nullptr || all.processes[first->process].isGpu) continue;
    const auto matters = [&](std::size_t item) {
      const SliceKind kind = items_[item].track->kind;
      return kind == SliceKind::Operator || kind == SliceKind::Annotation ||
             (kind == SliceKind::ApiCall && !hasOperators);
    };
    group.folded = manyRanks || std::ranges::none_of(group.items, matters);
  }
}

void Section::toggleFold(const SectionRow& row) {
  bool& folded = row.kind == SectionRow::Kind::Group ? groups_[row.item].folded : items_[row.item].folded;
  folded = !folded;
  layOut();
}

void Section::togglePin(std::size_t item) {
  items_[item].pinned = !items_[item].pinned;
  layOut();
}

std::size_t Section::laneIndexOf(SliceIndex slice) const {
  const std::vector<Lane>& lanes = trace().trackOf(slice).lanes;
  return static_cast<std::size_t>(std::ranges::partition_point(lanes, [&](Lane lane) { return lane.last <= slice; }) -
                                  lanes.begin());
}

void Section::reveal(SliceIndex slice) {
  Item& item = items_[trace().trackIndexOf(slice)];
  if (laneIndexOf(slice) > 0) item.folded = false;
  if (!item.pinned) groups_[item.group].folded = false;
  layOut();
}

void Section::addRows(std::size_t item, Rows& to) const {
  const Item& one = items_[item];
  const auto add = [&](SectionRow::Kind kind, std::size_t lane, int height) {
    to.rows.push_back({kind, item, lane, to.height, height});
    to.height += height;
  };
  if (one.counter != nullptr) add(SectionRow::Kind::Counter, 0, 2 * laneHeight_);
  for (std::size_t lane = 0; one.track != nullptr && lane < (one.folded ? 1 : one.track->lanes.size()); ++lane)
    add(SectionRow::Kind::Lane, lane,
        one.track->kind == SliceKind::Kernel && lane == 0 ? laneHeight_ * 3 / 2 : laneHeight_);
  to.height += kTrackGap;
}

void Section::layOut() {
  pinned_ = {};
  scrolled_ = {};
  for (std::size_t index = 0; index < groups_.size(); ++index) {
    const Group& group = groups_[index];
    scrolled_.rows.push_back({SectionRow::Kind::Group, index, 0, scrolled_.height, laneHeight_ + 6});
    scrolled_.height += laneHeight_ + 6 + (group.folded ? 0 : 1);
    for (const std::size_t item : group.items) {
      if (items_[item].pinned && pinned_.rows.empty()) pinned_.height = kTrackGap;
      if (items_[item].pinned || !group.folded) addRows(item, items_[item].pinned ? pinned_ : scrolled_);
    }
  }
}

std::pair<SectionRow, bool> Section::rowOf(SliceIndex slice) const {
  const std::size_t index = trace().trackIndexOf(slice);
  const Item& item = items_[index];
  const bool hidden = !item.pinned && groups_[item.group].folded;
  const std::vector<SectionRow>& rows = (item.pinned ? pinned_ : scrolled_).rows;
  const auto first = std::ranges::find_if(rows, [&](const SectionRow& row) {
    return hidden ? row.kind == SectionRow::Kind::Group && row.item == item.group
                  : row.kind == SectionRow::Kind::Lane && row.item == index;
  });
  return {first[hidden || item.folded ? 0 : static_cast<std::ptrdiff_t>(laneIndexOf(slice))], item.pinned};
}

}  // namespace tb::ui
