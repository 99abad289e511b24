#pragma once

#include "ui/state/workspace.h"

class QMenu;
class QWidget;

namespace tb::ui {

/// Asks for a budget and an objective, and starts the search.
void askToTune(Workspace& workspace, QWidget* window);

/// Whether the result that is shown was stopped, or is still to come from a job.
bool canResume(const Workspace& workspace);

/// Fills the menu with the submitted runs each time it opens. Choosing one reattaches to it.
void offerSubmittedRuns(QMenu& menu, Workspace& workspace);

/// Adds the choice of machine, and the actions on results: resuming, past runs, and saving a report.
void addResultActions(QMenu& menu, Workspace& workspace);

}  // namespace tb::ui
