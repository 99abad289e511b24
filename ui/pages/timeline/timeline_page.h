#pragma once

#include <QWidget>

#include "ui/state/workspace.h"

namespace tb::ui {

/// The baseline's trace above the selected candidate's, or one trace from a file.
class TimelinePage : public QWidget {
 public:
  explicit TimelinePage(Workspace& workspace);
};

}  // namespace tb::ui
