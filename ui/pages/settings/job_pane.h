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
class UnmodelledList;

/// The job file that the study was made from, with its framework's findings.
class JobPane : public QWidget {
 public:
  explicit JobPane(Workspace& workspace);

  void goTo(std::size_t offset);

 private:
  void display();
  void chooseAccelerateFile();

  Workspace& workspace_;
  QLabel* kind_;
  ReleaseBox* version_;
  QLineEdit* devices_;
  QPushButton* accelerate_;
  QPushButton* save_;
  Notice* notice_;
  UnmodelledList* unmodelled_;
  TextEditor* editor_;
};

}  // namespace tb::ui
