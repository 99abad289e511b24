#pragma once

#include <QWidget>

#include "core/tables/table.h"

class QCustomPlot;

namespace tb::ui {

/// Stacks the categories of memory over time, and marks one moment.
class MemoryChart : public QWidget {
  Q_OBJECT

 public:
  MemoryChart();
  /// Takes memoryOverTimeTable(), whose last row holds until `end`.
  void display(Table overTime, Nanoseconds end);
  void mark(std::optional<double> moment);

 signals:
  void momentChosen(Nanoseconds moment);

 private:
  void plot();

  QCustomPlot* plot_;
  Table table_;
  double end_ = 0;
  std::optional<double> moment_;
};

}  // namespace tb::ui
