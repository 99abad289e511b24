#pragma once

#include "ui/state/workspace.h"

class QMenu;
class QWidget;

namespace tb::ui {

/// Asks for a budget and an objective, and starts the search.
void askToTune(Workspace& workspace, QWidget* window);

/// Whether the result that is shown was stopped, or is still to come from a job.
bool canResume(const Workspace& workspace);

/// Has the menu list the submitted runs whenever it opens. Choosing one picks it up.
void offerSubmittedRuns(QMenu& menu, Workspace& workspace);

/// Adds the choice of machine, and the actions on results: resuming, past runs, and saving a report.
void addResultActions(QMenu& menu, Workspace& workspace);

}  // namespace tb::ui
