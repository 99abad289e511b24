#pragma once

#include <QWidget>

#include "ui/state/summary_job.h"
#include "ui/state/workspace.h"

class QComboBox;
class QLabel;
class QPushButton;

namespace tb::ui {

class Segments;
class SplitBars;
class TableChooser;
class TablePane;
class TableView;

/// The bottleneck and the tables of one trace, or the difference between two: for all steps, one, or the range that is
/// selected in the timeline.
class KernelsPage : public QWidget {
 public:
  explicit KernelsPage(Workspace& workspace);

 protected:
  void showEvent(QShowEvent* event) override;

 private:
  QLayout* makeToolBar();
  QLayout* makeFoot();
  void takeTraces();
  void nameScopes();
  void compute();
  void display();
  void offerTables();
  void showTable();
  void selectExample(const QModelIndex& index);
  void openInTimeline(const QModelIndex& index);
  void exportTable();
  QString commandLine() const;

  bool isDiff() const;
  /// The index in TraceState::shown() of the trace on display, or of the second trace of a diff.
  std::size_t section() const;
  /// Adds a candidate with a finding's setting. Null if the trace is no candidate's, or that has the setting.
  std::function<void()> trialOf(const std::string& setting);
  /// The name of the ranges of generation that are chosen as the scope, if any are.
  std::string chosenPhase() const;
  Scope scopeOf(const ShownTrace& shown) const;

  Workspace& workspace_;
  QLabel* verdict_;
  QLabel* detail_;
  SplitBars* bars_;
  Segments* subject_;
  TableChooser* tables_;
  QComboBox* scope_;
  QPushButton* rangeChip_;
  QLabel* caption_;
  TableView* view_;
  TablePane* pane_;
  SummaryTask::Summaries summaries_;  // by section; null while they are worked out
  bool computed_ = false;
  bool chooseTable_ = true;
  SummaryTask job_;
};

}  // namespace tb::ui
