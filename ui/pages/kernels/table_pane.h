#pragma once

#include <QSplitter>

#include "core/tables/table.h"

class QScrollArea;
class QVBoxLayout;

namespace tb::ui {

class FlameGraph;
class RooflineChart;
class TableView;

/// A table under the figure that goes with it, if any. A figure shows the table's rows, and selects among them.
class TablePane : public QSplitter {
 public:
  explicit TablePane(TableView* view);
  /// Shows the table of that name. `make` is called on another thread.
  void setTable(std::string_view name, std::function<Table()> make);

 private:
  void showFigure();
  void listFindings(const Table& findings);
  void choose(int row);
  void activate(int row);

  TableView* view_;
  RooflineChart* roofline_;
  FlameGraph* flames_;
  QScrollArea* flameArea_;
  QVBoxLayout* findings_ = nullptr;
  QScrollArea* findingArea_ = nullptr;
  std::string name_;
};

}  // namespace tb::ui
