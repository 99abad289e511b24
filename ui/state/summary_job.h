#pragma once

#include "core/trace/analysis/summary.h"
#include "ui/state/trace_state.h"

namespace tb::ui {

/// Summarises traces on another thread. Starting again drops the result that was being waited for.
class SummaryTask {
 public:
  using Summaries = std::shared_ptr<const std::vector<TraceSummary>>;

  /// `done` gets one summary for each trace, on the GUI thread.
  void start(const std::vector<ShownTrace>& traces, const std::function<Scope(const ShownTrace&)>& scopeOf,
             std::function<void(const Summaries&)> done);
  void abandon() { job_.abandon(); }

 private:
  BackgroundTask job_;
};

/// The step in focus, or else the whole trace.
Scope scopeInFocus(const ShownTrace& shown);

}  // namespace tb::ui
