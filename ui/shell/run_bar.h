#pragma once

#include <QWidget>

#include "ui/state/workspace.h"

class QAction;
class QStatusBar;

namespace tb::ui {

/// Above the pages: what will be measured, on what, and the button that starts or stops it.
QWidget* makeRunBar(Workspace& workspace, QAction* run, QAction* stop);

/// The run's phase on the left, and the machine on the right.
QStatusBar* makeStatusBar(Workspace& workspace);

}  // namespace tb::ui
