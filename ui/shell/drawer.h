#pragma once

#include <QWidget>

#include "ui/state/workspace.h"

class QPlainTextEdit;
class QStackedWidget;
class QTabBar;
class QVBoxLayout;

namespace tb::ui {

/// Under the pages: every problem, the selected slice, and the selected candidate's log.
class Drawer : public QWidget {
 public:
  explicit Drawer(Workspace& workspace);

  void goToNextProblem();

 private:
  enum Tab { kProblems, kSelection, kLog };

  void showProblems();
  void showSelection();
  void showLog();
  /// `inJob` is false for a finding in the study.
  void fix(const Diagnostic& diagnostic, bool inJob);
  void goTo(const Diagnostic& diagnostic, bool inJob);

  Workspace& workspace_;
  QTabBar* tabs_;
  QStackedWidget* stack_;
  QVBoxLayout* problems_;
  QPlainTextEdit* log_;
  QString logText_;
  std::size_t nextProblem_ = 0;
};

}  // namespace tb::ui
