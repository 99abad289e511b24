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

/// Traces one above the other on one time scale, and what is highlighted in them. Times are drawn times.
class Scene {
 public:
  struct Link {
    SliceIndex from;
    SliceIndex to;
    bool backward = false;
  };

  void setTraces(const std::vector<ShownTrace>& traces, int laneHeight);
  /// Also after anything that changes a section's rows. Keeps the scroll positions in range.
  void layOut(QSize size);
  /// Works out the links from operator to launch to GPU work.
  void select(std::optional<SliceRef> slice);
  void scrollTo(SliceRef slice);

  QSize size() const { return size_; }
  const std::vector<Pane>& panes() const { return panes_; }
  int mostScroll(std::size_t section) const;
  std::vector<PlacedRow> visibleRows() const;
  PlacedRow rowOf(SliceRef slice) const;
  std::optional<PlacedRow> rowAt(QPoint point) const;
  std::optional<SliceRef> sliceAt(QPoint point) const;
  /// Kept near the screen: deep zoom would overflow an int.
  double xOf(Nanoseconds time) const { return std::clamp(window.xOf(time), -1e4, size_.width() + 1e4); }

  TimeRange bounds() const;
  /// The steps in focus or, without steps, the GPU work and its launches.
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
