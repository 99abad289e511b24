#pragma once

#include <QTextBrowser>

#include "ui/state/workspace.h"

namespace tb::ui {

/// The facts about the selected slice, side by side. Its launch, operator, module and source line are links.
class SelectionView : public QTextBrowser {
 public:
  explicit SelectionView(Workspace& workspace);

 private:
  void display();

  const TraceState& traces_;
};

}  // namespace tb::ui
