#pragma once

#include <QWidget>

#include "ui/state/workspace.h"

class QAction;
class QListWidget;

namespace tb::ui {

/// The sidebar. Its actions() add, duplicate, rename and delete candidates and choose the baseline.
class CandidateList : public QWidget {
 public:
  explicit CandidateList(Workspace& workspace);

 private:
  void makeActions();
  void add(const std::string& name, const Settings& settings);
  void rename(const std::string& name, const std::string& newName);
  void display();

  Workspace& workspace_;
  QListWidget* list_;
};

}  // namespace tb::ui
