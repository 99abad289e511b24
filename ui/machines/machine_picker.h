#pragma once

#include "ui/state/workspace.h"

class QMenu;
class QPushButton;
class QWidget;

namespace tb::ui {

/// Past any menus above it, each of which is a window too.
QWidget* windowOf(QMenu& menu);

/// Has the menu list this machine and the user's others whenever it opens.
void offerMachines(QMenu& menu, Workspace& workspace);

/// Names where models run, and opens that menu.
QPushButton* makeMachinePicker(Workspace& workspace);

}  // namespace tb::ui
