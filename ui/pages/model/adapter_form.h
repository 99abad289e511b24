#pragma once

#include <QWidget>

#include "ui/state/workspace.h"

namespace tb::ui {

class FieldForm;

/// Edits workload.adapter: a switch, and its keys while it is on.
class AdapterForm : public QWidget {
 public:
  explicit AdapterForm(Workspace& workspace);

 private:
  void showStudy();

  Workspace& workspace_;
  FieldForm* form_;
};

}  // namespace tb::ui
