#pragma once

#include <QWidget>

#include "ui/state/workspace.h"

class QComboBox;

namespace tb::ui {

class FieldForm;
class Notice;

/// The selected candidate's form, beside the text of the study and of the job file.
class SettingsPage : public QWidget {
 public:
  explicit SettingsPage(Workspace& workspace);

 private:
  QWidget* makeFormPane();
  QWidget* makeTextPane();
  void listGpus();
  void display();

  Workspace& workspace_;
  FieldForm* form_;
  Notice* obstacle_;
  QComboBox* gpu_;
};

}  // namespace tb::ui
