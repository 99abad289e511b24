#pragma once

#include <QWidget>

#include "ui/state/workspace.h"

class QLabel;
class QLineEdit;
class QTreeWidget;
class QVBoxLayout;

namespace tb::ui {

class FieldForm;
class Placeholder;

/// The module tree, beside the model's source, inputs and workload.
class ModelPage : public QWidget {
 public:
  explicit ModelPage(Workspace& workspace);

 protected:
  void resizeEvent(QResizeEvent* event) override;

 private:
  QWidget* makeOverview();
  QWidget* makeSidePanel();
  void setSource(const QString& text);
  void showStudy();
  void showModel();
  void showWhyEmpty();
  void showInfo(const ModelInfo& info);

  Workspace& workspace_;
  QLabel* title_;
  QLabel* summary_;
  QTreeWidget* tree_;
  Placeholder* overview_;
  QLineEdit* source_;
  QLabel* codeNote_;
  QVBoxLayout* inputs_;
  FieldForm* form_;
};

}  // namespace tb::ui
