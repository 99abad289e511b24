#pragma once

#include <QWidget>

#include "ui/state/summary_job.h"
#include "ui/state/workspace.h"

class QHBoxLayout;
class QLabel;
class QPushButton;

namespace tb::ui {

class ClassLegend;
class StepStrip;
class TimelineView;

/// The baseline's trace above the selected candidate's, or traces from files.
class TimelinePage : public QWidget {
  Q_OBJECT

 public:
  explicit TimelinePage(Workspace& workspace);

  void showKeys();

 signals:
  void drawerWanted();

 protected:
  void showEvent(QShowEvent* event) override;

 private:
  QLayout* makeToolBar();
  QLayout* makeSearch();
  QLayout* makeFoot();
  void takeTraces();
  void judge();
  void chooseBaseline();
  void chooseImageFile();

  Workspace& workspace_;
  TimelineView* view_;
  QLabel* verdict_;
  QHBoxLayout* stepRow_;
  std::vector<StepStrip*> strips_;  // by section; null without steps
  QPushButton* fitStep_;
  QPushButton* compare_;
  ClassLegend* legend_;
  bool judged_ = false;
  SummaryTask job_;
};

}  // namespace tb::ui
