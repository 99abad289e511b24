#pragma once

#include <QWidget>

#include "ui/state/workspace.h"

class QVBoxLayout;

namespace tb::ui {

/// The welcome page, shown in place of the other pages until something is opened.
class StartPage : public QWidget {
  Q_OBJECT

 public:
  explicit StartPage(Workspace& workspace);
  void setRecent(const QStringList& arguments);

 signals:
  void fileWanted();
  void traceWanted();

 private:
  QLayout* makeCommandEntry();
  void showChecks();

  Workspace& workspace_;
  fs::path folder_ = fs::current_path();  // of a command
  QVBoxLayout* recent_;
  QVBoxLayout* checks_;
};

}  // namespace tb::ui
