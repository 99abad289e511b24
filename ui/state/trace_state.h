#pragma once

#include <QObject>
#include <memory>
#include <optional>
#include <vector>

#include "core/base/files.h"
#include "core/trace/analysis/names.h"
#include "ui/state/background_task.h"

namespace tb::ui {

struct ShownTrace {
  std::string title;
  fs::path file;
  std::shared_ptr<const Trace> trace = {};
  std::optional<std::size_t> step = {};  // the one in focus, if the trace has any
  Nanoseconds origin = 0;                // the trace's time that is drawn at 0

  TimeRange drawn(TimeRange own) const { return {own.begin - origin, own.end - origin}; }
  TimeRange own(TimeRange drawn) const { return {drawn.begin + origin, drawn.end + origin}; }
};

struct SliceRef {
  std::size_t section = 0;  // an index of TraceState::shown()
  SliceIndex slice = 0;

  bool operator==(const SliceRef&) const = default;
};

/// The traces that the Timeline and Kernels pages show, and what is selected in them.
class TraceState : public QObject {
  Q_OBJECT

 public:
  /// Shows these traces, reading any that are not loaded. With `alignSteps`, each step in focus starts at 0.
  void show(std::vector<ShownTrace> wanted, bool alignSteps);
  /// Shows another file as a baseline above the trace in focus, until other traces are shown. Empty removes it.
  void compareWith(const fs::path& baseline);
  void cancelLoading();
  /// Loads again after an error or a cancellation.
  void retry();
  void focusOnStep(std::size_t section, std::size_t step);
  void select(std::optional<SliceRef> slice);
  /// Selects a time range, in drawn time (see ShownTrace::origin).
  void selectRange(std::optional<TimeRange> range);

  /// The traces on display, of which the last is in focus. Empty while loading.
  const std::vector<ShownTrace>& shown() const { return shown_; }
  bool hasChosenBaseline() const { return !baseline_.empty(); }
  bool isLoading() const { return job_.isRunning(); }
  bool wasCancelled() const { return cancelled_; }
  int percentLoaded() const { return percent_; }
  const std::optional<Error>& error() const { return error_; }
  const std::optional<SliceRef>& selection() const { return selection_; }
  const std::optional<TimeRange>& range() const { return range_; }

 signals:
  void changed();
  void progressed();
  void stepChanged();
  void selectionChanged();
  void rangeChanged();

 private:
  void load();
  void align();

  std::vector<ShownTrace> wanted_;
  bool alignSteps_ = false;
  fs::path baseline_;
  std::vector<ShownTrace> shown_;
  std::vector<ShownTrace> held_;  // while loading, those that will be shown again
  std::optional<Error> error_;
  std::optional<SliceRef> selection_;
  std::optional<TimeRange> range_;
  int percent_ = 0;
  bool cancelled_ = false;
  BackgroundTask job_;
};

}  // namespace tb::ui
