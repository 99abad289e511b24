#pragma once

#include <QWidget>

#include "core/targets/export.h"
#include "ui/state/workspace.h"

class QComboBox;
class QLabel;
class QLineEdit;
class QPlainTextEdit;
class QPushButton;

namespace tb::ui {

class Notice;
class Segments;

/// Previews and writes the selected candidate's settings.
class ExportPage : public QWidget {
 public:
  explicit ExportPage(Workspace& workspace);

 private:
  QLayout* makeChoices();
  QLayout* makeActions();
  fs::path destination() const;
  void display();
  void write();

  Workspace& workspace_;
  QLabel* title_;
  QLabel* standing_;
  Notice* caution_;
  QComboBox* target_;
  Segments* format_;
  QLineEdit* file_;
  QPlainTextEdit* preview_;
  QPlainTextEdit* usage_;
  QPushButton* write_;
  QLabel* outcome_;
  std::string text_;
};

}  // namespace tb::ui
