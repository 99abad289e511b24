#pragma once

#include <QString>
#include <vector>

#include "ui/state/trace_state.h"

namespace tb::ui {

/// One horizontal band of a section.
struct SectionRow {
  enum class Kind { Group, Lane, Counter };

  Kind kind = Kind::Group;
  std::size_t item = 0;  // of Section::groups() for a group, and otherwise of Section::items()
  std::size_t lane = 0;
  int top = 0;
  int height = 0;
};

/// One trace arranged into rows: its tracks and counters in groups, and what is folded or pinned.
class Section {
 public:
  /// A GPU, or a thread.
  struct Group {
    QString name;
    QString detail;
    std::vector<std::size_t> items = {};
    bool folded = false;
  };
  /// A track or a counter. Items list the trace's tracks in order, and then its counters.
  struct Item {
    QString name;
    std::size_t group = 0;
    const Track* track = nullptr;
    const Counter* counter = nullptr;
    bool folded = false;  // showing only its first lane
    bool pinned = false;

    bool canFold() const { return track != nullptr && track->lanes.size() > 1; }
  };
  struct Rows {
    std::vector<SectionRow> rows;
    int height = 0;
  };

  Section(ShownTrace trace, int laneHeight);

  void toggleFold(const SectionRow& row);
  void togglePin(std::size_t item);
  /// Unfolds whatever hides the slice.
  void reveal(SliceIndex slice);

  const Trace& trace() const { return *shown.trace; }
  const std::vector<Group>& groups() const { return groups_; }
  const std::vector<Item>& items() const { return items_; }
  const Rows& pinned() const { return pinned_; }
  const Rows& scrolled() const { return scrolled_; }
  Lane laneOf(const SectionRow& row) const { return items_[row.item].track->lanes[row.lane]; }
  /// The slice's own row, or the one that it is folded into; and whether that is pinned.
  std::pair<SectionRow, bool> rowOf(SliceIndex slice) const;

  ShownTrace shown;
  int scroll = 0;
  /// While there is a search: the slices that match, in order.
  std::optional<std::vector<SliceIndex>> matches;

 private:
  void makeGroups();
  void foldDetails();
  void layOut();
  void addRows(std::size_t item, Rows& to) const;
  std::size_t laneIndexOf(SliceIndex slice) const;

  int laneHeight_;
  std::vector<Group> groups_;
  std::vector<Item> items_;
  Rows pinned_;
  Rows scrolled_;
};

}  // namespace tb::ui
