#pragma once

#include <QWidget>

#include "ui/state/workspace.h"

class QPlainTextEdit;
class QStackedWidget;
class QTabBar;
class QVBoxLayout;

namespace tb::ui {

/// The panel under the pages: the list of problems, the selected slice, and the selected candidate's log.
class Drawer : public QWidget {
 public:
  explicit Drawer(Workspace& workspace);

  void goToNextProblem();

  /// Told how many lines of text the drawer could now use.
  std::function<void(int)> onFilled = [](int) {};

 protected:
  void showEvent(QShowEvent* event) override;

 private:
  enum Tab { kProblems, kSelection, kLog };

  void showProblems();
  void showSelection();
  void showLog();
  /// Applies a diagnostic's fix to the job file if `inJob`, and otherwise to the study.
  void fix(const Diagnostic& diagnostic, bool inJob);
  void goTo(const Diagnostic& diagnostic, bool inJob);

  Workspace& workspace_;
  QTabBar* tabs_;
  QStackedWidget* stack_;
  QVBoxLayout* problems_;
  QPlainTextEdit* log_;
  QString logText_;
  int linesOfProblems_ = 0;
  std::size_t nextProblem_ = 0;
};

}  // namespace tb::ui
