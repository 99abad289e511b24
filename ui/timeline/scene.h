#pragma once

#include <QRect>

#include "ui/timeline/section.h"
#include "ui/timeline/slice_text.h"
#include "ui/timeline/time_window.h"

namespace tb::ui {

inline constexpr int kRulerHeight = 28;
inline constexpr int kGutterWidth = 176;
inline constexpr int kScrollBarWidth = 10;

/// Where a section is on the screen. Each scrolls by itself, so that two traces are always both in view.
struct Pane {
  QRect heading;  // empty unless there are several
  QRect pinned;
  QRect scrolled;
};

struct PlacedRow {
  std::size_t section = 0;
  SectionRow row;
  QRect rect;
  QRect clip;  // the part of its pane that it belongs to
};

/// The timeline's layout: stacked traces on one time scale, and their highlights. Times are drawn times (ShownTrace).
class Scene {
 public:
  struct Link {
    SliceIndex from;
    SliceIndex to;
    bool backward = false;
  };

  void setTraces(const std::vector<ShownTrace>& traces, int laneHeight);
  /// Lays out the panes, and clamps the scroll positions. Call it after a resize or a change to a section's rows.
  void layOut(QSize size);
  /// Selects a slice, and finds its links from operator to launch to GPU work.
  void select(std::optional<SliceRef> slice);
  void scrollTo(SliceRef slice);

  QSize size() const { return size_; }
  const std::vector<Pane>& panes() const { return panes_; }
  int mostScroll(std::size_t section) const;
  std::vector<PlacedRow> visibleRows() const;
  PlacedRow rowOf(SliceRef slice) const;
  std::optional<PlacedRow> rowAt(QPoint point) const;
  std::optional<SliceRef> sliceAt(QPoint point) const;
  /// The x coordinate of a time, clamped near the screen since deep zoom would overflow an int.
  double xOf(Nanoseconds time) const { return std::clamp(window.xOf(time), -1e4, size_.width() + 1e4); }

  TimeRange bounds() const;
  /// The time range of the steps in focus or, without steps, of the GPU work and its launches.
  TimeRange focus() const;
  TimeRange rangeOf(SliceRef slice) const {
    return sections[slice.section].shown.drawn(sections[slice.section].trace().rangeOf(slice.slice));
  }
  const std::optional<SliceRef>& selection() const { return selection_; }
  const std::vector<Link>& links() const { return links_; }

  std::vector<Section> sections;
  TimeWindow window;
  std::optional<TimeRange> range;
  std::vector<TimeRange> marks;

 private:
  PlacedRow place(std::size_t section, const SectionRow& row, bool pinned) const;

  QSize size_;
  int laneHeight_ = 0;
  std::vector<Pane> panes_;
  std::optional<SliceRef> selection_;
  std::vector<Link> links_;
};

}  // namespace tb::ui
