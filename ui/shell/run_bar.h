#pragma once

#include <QWidget>

#include "ui/state/workspace.h"

class QAction;
class QStatusBar;

namespace tb::ui {

/// The bar above the pages: what will be measured, on which device, and the Run or Stop button.
QWidget* makeRunBar(Workspace& workspace, QAction* run, QAction* stop);

/// The status bar: the run's phase on the left, and the machine on the right.
QStatusBar* makeStatusBar(Workspace& workspace);

}  // namespace tb::ui
