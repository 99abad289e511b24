#pragma once

#include <QWidget>

#include "ui/state/workspace.h"

class QVBoxLayout;

namespace tb::ui {

/// Stands in for the window's body until something is open.
class StartPage : public QWidget {
  Q_OBJECT

 public:
  explicit StartPage(Workspace& workspace);
  void setRecent(const QStringList& arguments);

 signals:
  void fileWanted();
  void traceWanted();

 private:
  void showChecks();

  Workspace& workspace_;
  QVBoxLayout* recent_;
  QVBoxLayout* checks_;
};

}  // namespace tb::ui
