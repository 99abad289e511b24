#include "ui/timeline/scene.h"

#include "core/trace/store/level_of_detail.h"
#include "core/trace/store/nesting.h"

namespace tb::ui {
namespace {

constexpr int kPointerReach = 3;  // pixels
/// More arrows than this would hide what they point at.
constexpr std::size_t kMaxLaunchesLinked = 64;

template <typename RangeOf>
TimeRange covering(const std::vector<Section>& sections, RangeOf rangeOf) {
  std::optional<TimeRange> all;
  for (const Section& section : sections) {
    const TimeRange one = section.shown.drawn(rangeOf(section.shown));
    all = all ? TimeRange{std::min(all->begin, one.begin), std::max(all->end, one.end)} : one;
  }
  return all.value_or(TimeRange{});
}

TimeRange focusOf(const ShownTrace& shown) {
  const Trace& trace = *shown.trace;
  if (shown.step) return trace.steps[*shown.step].extent();
  if (trace.devices.empty()) return trace.range;
  TimeRange work{trace.range.end, 0};
  for (const Device& device : trace.devices) {
    const SliceIndex first = device.activities.front();
    const SliceIndex launch = trace.parent[first];
    work = {std::min({work.begin, trace.start[first], trace.start[launch != kNoSlice ? launch : first]}),
            std::max(work.end, trace.end(device.activities.back()))};
  }
  return work;
}

std::vector<Scene::Link> linksOf(const Trace& trace, SliceIndex slice) {
  std::vector<Scene::Link> links;
  std::vector<SliceIndex> launches;
  const SliceKind kind = trace.kind(slice);
  for (const SliceIndex effect : isGpuActivity(kind) ? std::vector{slice} : effectsOf(trace, slice)) {
    const SliceIndex launch = trace.parent[effect];
    if (!isGpuActivity(trace.kind(effect))) {
      links.push_back({slice, effect, true});
    } else if (launch != kNoSlice) {
      links.push_back({launch, effect});
      if (std::ranges::find(launches, launch) == launches.end()) launches.push_back(launch);
      if (launches.size() > kMaxLaunchesLinked) return {};
    }
  }
  for (const SliceIndex launch : launches) {
    if (trace.parent[launch] != kNoSlice) links.push_back({trace.parent[launch], launch});
  }
  if (const SliceIndex forward = kind == SliceKind::Operator ? causeOf(trace, slice) : kNoSlice; forward != kNoSlice)
    links.push_back({forward, slice, true});
  return links;
}

}  // namespace

void Scene::setTraces(const std::vector<ShownTrace>& traces, int laneHeight) {
  laneHeight_ = laneHeight;
  sections.clear();
  for (const ShownTrace& shown : traces) sections.emplace_back(shown, laneHeight);
  marks.clear();
  select({});
  layOut(size_);
}

void Scene::layOut(QSize size) {
  size_ = size;
  window.left = kGutterWidth;
  window.width = std::max(1, size.width() - kGutterWidth - kScrollBarWidth);
  panes_.clear();
  const int heading = sections.size() > 1 ? laneHeight_ + 12 : 0;
  const auto wanted = [&](const Section& section) {
    return heading + section.pinned().height + section.scrolled().height + 4;
  };
  int top = kRulerHeight;
  for (std::size_t index = 0; index < sections.size(); ++index) {
    Section& section = sections[index];
    int height = size.height() - top;
    if (index + 1 < sections.size())
      height = std::min(wanted(section), std::max(height / 2, height - wanted(sections.back())));
    const int pinned = std::min(section.pinned().height, std::max(0, height - heading) * 2 / 3);
    panes_.push_back({{0, top, size.width(), heading},
                      {0, top + heading, size.width(), pinned},
                      {0, top + heading + pinned, size.width(), std::max(0, height - heading - pinned)}});
    section.scroll = std::clamp(section.scroll, 0, mostScroll(index));
    top += height;
  }
}

int Scene::mostScroll(std::size_t section) const {
  return std::max(0, sections[section].scrolled().height - panes_[section].scrolled.height());
}

void Scene::select(std::optional<SliceRef> slice) {
  selection_ = slice;
  links_ = slice ? linksOf(sections[slice->section].trace(), slice->slice) : std::vector<Link>();
}

void Scene::scrollTo(SliceRef slice) {
  Section& section = sections[slice.section];
  section.reveal(slice.slice);
  layOut(size_);
  const PlacedRow placed = rowOf(slice);
  if (placed.clip == panes_[slice.section].scrolled && !placed.clip.contains(placed.rect)) {
    section.scroll += placed.rect.center().y() - placed.clip.center().y();
    layOut(size_);
  }
}

PlacedRow Scene::place(std::size_t section, const SectionRow& row, bool pinned) const {
  const QRect clip = pinned ? panes_[section].pinned : panes_[section].scrolled;
  return {section,
          row,
          {0, clip.top() + row.top - (pinned ? 0 : sections[section].scroll), size_.width(), row.height},
          clip};
}

std::vector<PlacedRow> Scene::visibleRows() const {
  std::vector<PlacedRow> visible;
  for (std::size_t section = 0; section < sections.size(); ++section) {
    for (const bool pinned : {true, false}) {
      const std::vector<SectionRow>& rows = (pinned ? sections[section].pinned() : sections[section].scrolled()).rows;
      const int first = pinned ? 0 : sections[section].scroll;
      auto row =
          std::ranges::partition_point(rows, [&](const SectionRow& one) { return one.top + one.height <= first; });
      for (; row != rows.end(); ++row) {
        const PlacedRow placed = place(section, *row, pinned);
        if (!placed.rect.intersects(placed.clip)) break;
        visible.push_back(placed);
      }
    }
  }
  return visible;
}

PlacedRow Scene::rowOf(SliceRef slice) const {
  const auto [row, pinned] = sections[slice.section].rowOf(slice.slice);
  return place(slice.section, row, pinned);
}

std::optional<PlacedRow> Scene::rowAt(QPoint point) const {
  for (const PlacedRow& placed : visibleRows()) {
    if (placed.rect.intersected(placed.clip).contains(point)) return placed;
  }
  return std::nullopt;
}

std::optional<SliceRef> Scene::sliceAt(QPoint point) const {
  const auto placed = rowAt(point);
  if (!placed || placed->row.kind != SectionRow::Kind::Lane || point.x() < kGutterWidth) return std::nullopt;
  const Section& section = sections[placed->section];
  const auto slice = sliceNear(section.trace(), section.laneOf(placed->row),
                               window.timeAt(point.x()) + section.shown.origin, kPointerReach * window.pixel());
  return slice ? std::optional(SliceRef{placed->section, *slice}) : std::nullopt;
}

TimeRange Scene::bounds() const {
  return covering(sections, [](const ShownTrace& shown) { return shown.trace->range; });
}

TimeRange Scene::focus() const {
  return covering(sections, focusOf);
}

}  // namespace tb::ui
