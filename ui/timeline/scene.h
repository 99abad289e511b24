#pragma once

#include <QString>
#include <optional>
#include <set>
#include <vector>

#include "core/analysis/names.h"
#include "ui/state/trace_state.h"
#include "ui/timeline/time_window.h"

namespace tb::ui {

/// One horizontal band of the timeline.
struct SceneRow {
  static constexpr std::size_t kHeading = static_cast<std::size_t>(-1);

  std::size_t section = 0;
  std::size_t track = kHeading;
  std::size_t lane = 0;
  int top = 0;
  int height = 0;

  bool isHeading() const { return track == kHeading; }
};

/// Traces arranged into rows, one above the other on one time scale.
class Scene {
 public:
  struct Look {
    QString label;
    WorkClass work = WorkClass::Cpu;
    bool matches = true;  // the search
  };

  void setTraces(std::vector<ShownTrace> traces, int laneHeight);
  void toggleTrack(std::size_t section, std::size_t track);
  void expandTrack(std::size_t section, std::size_t track);
  void setSearch(const QString& text);

  const std::vector<ShownTrace>& traces() const { return traces_; }
  const std::vector<SceneRow>& rows() const { return rows_; }
  int height() const { return rows_.empty() ? 0 : rows_.back().top + rows_.back().height; }
  bool isCollapsed(std::size_t section, std::size_t track) const { return collapsed_.contains({section, track}); }
  const Lane& laneOf(const SceneRow& row) const {
    return traces_[row.section].trace->tracks[row.track].lanes[row.lane];
  }
  /// These two give null where there is none.
  const SceneRow* rowAt(int y) const;
  const SceneRow* rowOf(SliceRef slice) const;

  // In drawn time.
  TimeRange bounds() const;
  TimeRange typicalSteps() const;
  TimeRange rangeOf(SliceRef slice) const;

  /// Worked out once for each name.
  const Look& lookOf(SliceRef slice) const;
  /// The slices that match the search, by section and time.
  std::vector<SliceRef> matches() const;

 private:
  void layOut();

  std::vector<ShownTrace> traces_;
  std::vector<SceneRow> rows_;
  std::set<std::pair<std::size_t, std::size_t>> collapsed_;
  int laneHeight_ = 0;
  QString search_;
  mutable std::vector<std::vector<std::optional<Look>>> looks_;  // by section and name
};

/// A slice's name, time, track and arguments, a line each.
QString describeSlice(const ShownTrace& shown, SliceIndex slice, bool fullName);

}  // namespace tb::ui
