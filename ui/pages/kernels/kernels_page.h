#pragma once

#include <QWidget>

#include "ui/state/workspace.h"

class QLabel;
class QPushButton;
class QSortFilterProxyModel;
class QTreeView;

namespace tb::ui {

class Segments;
class TotalsModel;

/// The kernels or operators of the trace in focus, within the range selected in the timeline.
class KernelsPage : public QWidget {
 public:
  explicit KernelsPage(Workspace& workspace);

 protected:
  void showEvent(QShowEvent* event) override;

 private:
  QLayout* makeToolBar();
  void setUpTable();
  void takeTraces();
  void compute();
  void selectLongest(const QModelIndex& index);

  Workspace& workspace_;
  Segments* kind_;
  QPushButton* rangeChip_;
  QLabel* caption_;
  TotalsModel* model_;
  QSortFilterProxyModel* sorted_;
  QTreeView* table_;
  bool computed_ = false;
  Job job_;
};

}  // namespace tb::ui
