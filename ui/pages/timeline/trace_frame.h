#pragma once

#include <QElapsedTimer>
#include <QWidget>

#include "ui/state/workspace.h"

namespace tb::ui {

class Notice;
class Placeholder;

/// The frame of the Timeline and Kernels pages: their content with the traces' warnings, or why there is no trace.
class TraceFrame : public QWidget {
 public:
  TraceFrame(Workspace& workspace, QWidget* content);

 private:
  void display();
  void showWhyEmpty();
  void showProgress();

  Workspace& workspace_;
  Notice* notice_;
  Placeholder* placeholder_;
  QElapsedTimer loading_;
};

/// The settings of the candidate whose trace this is; the defaults for any other trace.
Settings settingsBehind(const Workspace& workspace, const ShownTrace& shown);

}  // namespace tb::ui
