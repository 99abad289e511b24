#pragma once

#include "ui/state/workspace.h"

class QMenu;
class QPushButton;
class QWidget;

namespace tb::ui {

/// The window that owns a menu, skipping parent menus, which Qt counts as windows too.
QWidget* windowOf(QMenu& menu);

/// Fills the menu with this machine and the user's others each time it opens.
void offerMachines(QMenu& menu, Workspace& workspace);

/// A button that shows where models run, and opens the menu of machines.
QPushButton* makeMachinePicker(Workspace& workspace);

}  // namespace tb::ui
