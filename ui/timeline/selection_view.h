#pragma once

#include <QTextBrowser>
#include <QTimer>

#include "ui/state/summary_job.h"
#include "ui/state/workspace.h"

namespace tb::ui {

/// The facts about the selected slice, side by side. Its launch, operator, module and source line are links.
/// For a range that is dragged, its summary.
class SelectionView : public QTextBrowser {
 public:
  explicit SelectionView(Workspace& workspace);

 private:
  void display();
  void displaySlice();
  void displayRange(const TraceSummary& summary);

  const TraceState& traces_;
  std::size_t section_ = 0;  // of the slices that are linked
  bool rangeIsNewer_ = false;
  QTimer settling_;  // so that a drag does not start a summary for each pixel
  SummaryTask job_;
};

}  // namespace tb::ui
