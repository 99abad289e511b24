#pragma once

#include <QWidget>

#include "ui/state/workspace.h"

namespace tb::ui {

class FieldForm;
class Notice;

/// The selected candidate's form, beside the study's text.
class SettingsPage : public QWidget {
 public:
  explicit SettingsPage(Workspace& workspace);

 private:
  QWidget* makeFormPane();
  QWidget* makeTextPane();
  void display();

  Workspace& workspace_;
  FieldForm* form_;
  Notice* obstacle_;
};

}  // namespace tb::ui
