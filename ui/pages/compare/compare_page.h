#pragma once

#include <QWidget>

#include "ui/state/workspace.h"

class QBoxLayout;
class QLabel;
class QPushButton;
class QVBoxLayout;

namespace tb::ui {

class FrontChart;
class Notice;
class UnmodelledList;
class Placeholder;
class ResultTable;
class RoundChart;
class SweepChart;
class SplitBars;

/// The Compare page: the verdict, the table of results, and the selected candidate's details and charts.
class ComparePage : public QWidget {
 public:
  explicit ComparePage(Workspace& workspace);

 protected:
  void resizeEvent(QResizeEvent* event) override;

 private:
  QWidget* makeContent();
  void display();
  void showVerdict(const RunResult& result);
  void showCaveat(const RunResult& result);
  void showParts(const RunResult& result);
  void showCandidate(const RunResult& result, const CandidateResult& candidate);

  Workspace& workspace_;
  QLabel* title_;
  QLabel* detail_;
  QLabel* notes_;
  QPushButton* export_;
  Notice* caveat_;
  UnmodelledList* unmodelled_;
  ResultTable* table_;
  QWidget* partsPane_;
  SplitBars* parts_;
  QLabel* script_;
  QBoxLayout* evidence_;  // the candidate and its charts
  QVBoxLayout* candidate_;
  QWidget* roundsPane_;
  RoundChart* rounds_;
  QWidget* frontPane_;
  FrontChart* front_;
  QLabel* sweep_;
  SweepChart* sweepChart_;
  QLabel* footer_;
  Placeholder* placeholder_;
};

}  // namespace tb::ui
