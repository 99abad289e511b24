#pragma once

#include <QTableView>

#include "ui/pages/kernels/table_model.h"

namespace tb::ui {

/// The view of a TableModel. Ctrl+C copies the selected rows at full precision.
class TableView : public QTableView {
 public:
  TableView();

  TableModel& table() { return *model_; }
  void setTable(std::function<Table()> make);
  /// Copies the selected rows to the clipboard, or all rows if none is selected.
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
