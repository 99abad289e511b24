#pragma once

#include <QWidget>

#include "ui/state/summary_job.h"
#include "ui/state/workspace.h"

class QLabel;

namespace tb::ui {

class SplitBars;

/// Why the selected candidate is faster or slower than the baseline, from the median steps of their traces. Hidden
/// while it has none.
class WhyPane : public QWidget {
 public:
  explicit WhyPane(Workspace& workspace);

 private:
  /// The selected candidate's result, or null unless the traces shown are its own.
  const CandidateResult* tracedCandidate() const;
  void compute();
  void display();

  Workspace& workspace_;
  QLabel* heading_;
  QLabel* reason_;
  QLabel* next_;
  SplitBars* bars_;
  SummaryTask::Summaries summaries_;
  SummaryTask job_;
};

}  // namespace tb::ui
