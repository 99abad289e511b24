#pragma once

#include <QObject>
#include <memory>
#include <optional>
#include <vector>

#include "core/base/files.h"
#include "core/trace/trace.h"
#include "ui/state/job.h"

namespace tb::ui {

struct ShownTrace {
  std::string title;
  fs::path file;
  std::shared_ptr<const Trace> trace = {};
  Nanoseconds origin = 0;  // the trace's time that is drawn at 0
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
  /// Reads the files that it does not hold yet. With `alignSteps`, each typical step starts at 0.
  void show(std::vector<ShownTrace> wanted, bool alignSteps);
  void select(std::optional<SliceRef> slice);
  /// In drawn time.
  void selectRange(std::optional<TimeRange> range);

  /// Empty while loading. The last is the one in focus.
  const std::vector<ShownTrace>& shown() const { return shown_; }
  bool isLoading() const { return job_.isRunning(); }
  int percentLoaded() const { return percent_; }
  const std::optional<Error>& error() const { return error_; }
  const std::optional<SliceRef>& selection() const { return selection_; }
  const std::optional<TimeRange>& range() const { return range_; }

 signals:
  void changed();
  void progressed();
  void selectionChanged();
  void rangeChanged();

 private:
  std::vector<fs::path> files_;
  std::vector<ShownTrace> shown_;
  std::optional<Error> error_;
  std::optional<SliceRef> selection_;
  std::optional<TimeRange> range_;
  int percent_ = 0;
  Job job_;
};

}  // namespace tb::ui
