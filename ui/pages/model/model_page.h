#pragma once

#include <QWidget>

#include "ui/state/workspace.h"

class QLabel;
class QLineEdit;
class QProgressBar;
class QPushButton;
class QVBoxLayout;

namespace tb::ui {

class FieldForm;
class ModuleView;
class Placeholder;

/// The module tree, beside the model's source, inputs and workload.
class ModelPage : public QWidget {
 public:
  explicit ModelPage(Workspace& workspace);

 private:
  QWidget* makeOverview();
  QWidget* makeDownloadStrip();
  QWidget* makeSidePanel();
  void setSource(const QString& text);
  void editInputs();
  void showStudy();
  void showCodeNote();
  void showDownload();
  void showInputs();
  void showScript(const Value& script);
  void showModel();
  void showWhyEmpty();
  void showInfo(const ModelInfo& info);

  Workspace& workspace_;
  QPushButton* browse_ = nullptr;
  QLabel* title_;
  QLabel* summary_;
  QVBoxLayout* notes_;
  QLabel* download_;
  QProgressBar* downloaded_;
  ModuleView* tree_;
  Placeholder* overview_;
  QLineEdit* source_;
  QLabel* codeNote_;
  QVBoxLayout* inputs_;
  FieldForm* form_;
};

}  // namespace tb::ui
