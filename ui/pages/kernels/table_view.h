#pragma once

#include <QTableView>

#include "ui/pages/kernels/table_model.h"

namespace tb::ui {

/// A TableModel in the house style. Ctrl+C copies the selected rows at full precision.
class TableView : public QTableView {
 public:
  TableView();

  TableModel& table() { return *model_; }
  void setTable(std::function<TraceTable()> make);
  /// All of them, if none is selected.
  void copyRows();

 protected:
  void keyPressEvent(QKeyEvent* event) override;
  void resizeEvent(QResizeEvent* event) override;
  void paintEvent(QPaintEvent* event) override;

 private:
  void fitColumns();

  TableModel* model_;
};

}  // namespace tb::ui
