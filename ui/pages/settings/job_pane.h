#pragma once

#include <QWidget>

#include "ui/state/workspace.h"

class QLabel;
class QLineEdit;
class QPushButton;

namespace tb::ui {

class Notice;
class ReleaseBox;
class TextEditor;

/// The job file that the study was made from, with its framework's findings.
class JobPane : public QWidget {
 public:
  explicit JobPane(Workspace& workspace);

  void goTo(std::size_t offset);

 private:
  void display();

  Workspace& workspace_;
  QLabel* kind_;
  ReleaseBox* version_;
  QLineEdit* devices_;
  QPushButton* save_;
  Notice* notice_;
  TextEditor* editor_;
};

}  // namespace tb::ui
