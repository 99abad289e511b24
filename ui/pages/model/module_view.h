#pragma once

#include <QTreeWidget>
#include <map>

#include "core/model/module_tree.h"
#include "ui/state/workspace.h"

class QMenu;

namespace tb::ui {

/// A model's modules, with their sizes, their shares of a traced step, and the selected candidate's entries for them.
class ModuleView : public QTreeWidget {
 public:
  explicit ModuleView(Workspace& workspace);

  void display(const ModelInfo& info, bool isPartlyTrained);

 protected:
  void resizeEvent(QResizeEvent* event) override;
  void keyPressEvent(QKeyEvent* event) override;

 private:
  void hideSpareColumns();
  void showEntries();
  void loadShares();
  void showShares();
  void offerEntries(QTreeWidgetItem* item);
  void addChoices(QMenu& menu, const std::string& pattern);

  Workspace& workspace_;
  ModuleTree modules_;
  std::vector<QTreeWidgetItem*> items_;  // by node; null for a root that is not shown
  fs::path trace_;
  std::map<std::string, double> shares_;  // of the step in trace_, by path
  BackgroundTask loading_;
};

}  // namespace tb::ui
