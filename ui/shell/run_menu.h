#pragma once

#include "ui/state/workspace.h"

class QMenu;
class QWidget;

namespace tb::ui {

/// Asks for a budget and an objective, and starts the search.
void askToTune(Workspace& workspace, QWidget* window);

/// Adds the actions on results: past runs, and saving a report.
void addResultActions(QMenu& menu, Workspace& workspace);

}  // namespace tb::ui
