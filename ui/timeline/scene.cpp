#include "ui/timeline/scene.h"

#include <fmt/core.h>

#include "core/base/text.h"
#include "core/base/units.h"
#include "ui/widgets/strings.h"

namespace tb::ui {
namespace {

constexpr int kTrackGap = 7;
/// A deeper track, such as one with Python stacks, starts folded so that the others can be seen.
constexpr std::size_t kMostOpenLanes = 16;

template <typename RangeOf>
TimeRange covering(const std::vector<ShownTrace>& traces, RangeOf rangeOf) {
  std::optional<TimeRange> all;
  for (const ShownTrace& shown : traces) {
    const TimeRange own = rangeOf(*shown.trace);
    const TimeRange drawn{own.begin - shown.origin, own.end - shown.origin};
    all = all ? TimeRange{std::min(all->begin, drawn.begin), std::max(all->end, drawn.end)} : drawn;
  }
  return all.value_or(TimeRange{});
}

}  // namespace

void Scene::setTraces(std::vector<ShownTrace> traces, int laneHeight) {
  traces_ = std::move(traces);
  laneHeight_ = laneHeight;
  collapsed_.clear();
  for (std::size_t section = 0; section < traces_.size(); ++section) {
    const std::vector<Track>& tracks = traces_[section].trace->tracks;
    for (std::size_t track = 0; track < tracks.size(); ++track) {
      if (tracks[track].lanes.size() > kMostOpenLanes && tracks.size() > 2) collapsed_.emplace(section, track);
    }
  }
  setSearch(search_);
  layOut();
}

void Scene::toggleTrack(std::size_t section, std::size_t track) {
  if (collapsed_.erase({section, track}) == 0) collapsed_.emplace(section, track);
  layOut();
}

void Scene::expandTrack(std::size_t section, std::size_t track) {
  if (isCollapsed(section, track)) toggleTrack(section, track);
}

void Scene::setSearch(const QString& text) {
  search_ = text;
  looks_.clear();
  for (const ShownTrace& shown : traces_) looks_.emplace_back(shown.trace->strings.size());
}

void Scene::layOut() {
  rows_.clear();
  int top = 0;
  for (std::size_t section = 0; section < traces_.size(); ++section) {
    top += rows_.emplace_back(SceneRow{.section = section, .top = top, .height = laneHeight_ + 10}).height + kTrackGap;
    const std::vector<Track>& tracks = traces_[section].trace->tracks;
    for (std::size_t track = 0; track < tracks.size(); ++track) {
      const std::size_t lanes = isCollapsed(section, track) ? 1 : tracks[track].lanes.size();
      for (std::size_t lane = 0; lane < lanes; ++lane, top += laneHeight_)
        rows_.push_back({section, track, lane, top, laneHeight_});
      top += kTrackGap;
    }
  }
}

const SceneRow* Scene::rowAt(int y) const {
  const auto row =
      std::partition_point(rows_.begin(), rows_.end(), [&](const SceneRow& one) { return one.top + one.height <= y; });
  return row != rows_.end() && row->top <= y ? &*row : nullptr;
}

const SceneRow* Scene::rowOf(SliceRef slice) const {
  const Trace& trace = *traces_[slice.section].trace;
  for (const SceneRow& row : rows_) {
    if (row.section != slice.section || row.track != trace.track[slice.slice]) continue;
    const std::vector<SliceIndex>& slices = laneOf(row).slices;
    const auto sameStart = std::ranges::equal_range(slices, trace.start[slice.slice], {},
                                                    [&](SliceIndex one) { return trace.start[one]; });
    if (std::ranges::find(sameStart, slice.slice) != sameStart.end()) return &row;
  }
  return nullptr;
}

TimeRange Scene::bounds() const {
  return covering(traces_, [](const Trace& trace) { return trace.range; });
}

TimeRange Scene::typicalSteps() const {
  return covering(traces_, [](const Trace& trace) { return trace.typicalStep(); });
}

TimeRange Scene::rangeOf(SliceRef slice) const {
  const ShownTrace& shown = traces_[slice.section];
  return {shown.trace->start[slice.slice] - shown.origin, shown.trace->end(slice.slice) - shown.origin};
}

const Scene::Look& Scene::lookOf(SliceRef slice) const {
  const Trace& trace = *traces_[slice.section].trace;
  std::optional<Look>& look = looks_[slice.section][static_cast<std::size_t>(trace.name[slice.slice])];
  if (!look) {
    const std::string& name = trace.strings[trace.name[slice.slice]];
    const SliceKind kind = trace.kind[slice.slice];
    const QString label = qs(elided(shortName(kind, name), 120)).remove("aten::");
    look = {label, classify(kind, name),
            label.contains(search_, Qt::CaseInsensitive) || qs(name).contains(search_, Qt::CaseInsensitive)};
  }
  return *look;
}

std::vector<SliceRef> Scene::matches() const {
  std::vector<SliceRef> found;
  for (std::size_t section = 0; section < traces_.size() && !search_.isEmpty(); ++section) {
    for (SliceIndex slice = 0; slice < traces_[section].trace->size(); ++slice) {
      if (lookOf({section, slice}).matches) found.push_back({section, slice});
    }
  }
  std::ranges::stable_sort(found, {}, [&](SliceRef slice) { return std::pair(slice.section, rangeOf(slice).begin); });
  return found;
}

QString describeSlice(const ShownTrace& shown, SliceIndex slice, bool fullName) {
  const Trace& trace = *shown.trace;
  const std::string& name = trace.strings[trace.name[slice]];
  const std::string brief = shortName(trace.kind[slice], name);
  const Track& track = trace.tracks[trace.track[slice]];
  std::string text = fmt::format("{}\n{}, from {} · {} · {}, {}\n{}", elided(brief, 120),
                                 formatDuration(static_cast<double>(trace.duration[slice])),
                                 formatDuration(static_cast<double>(trace.start[slice] - shown.origin)),
                                 trace.strings[trace.category[slice]], track.process, track.name,
                                 elided(trace.strings[trace.details[slice]], fullName ? 4000 : 400));
  if (fullName && name != brief) text += "full name: " + name;
  return qs(trimmed(text));
}

}  // namespace tb::ui
