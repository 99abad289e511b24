#pragma once

#include <QWidget>

#include "core/tables/table.h"

class QCustomPlot;

namespace tb::ui {

/// Plots the rows of a roofline table under the GPU's limits, on logarithmic axes. A point's area is its time.
class RooflineChart : public QWidget {
  Q_OBJECT

 public:
  RooflineChart();
  void display(const Table& table);
  void highlight(int row);
  /// Where a row's point is in this widget, if it has one.
  std::optional<QPoint> positionOf(int row) const;

 signals:
  void chosen(int row);
  void activated(int row);

 private:
  struct Point {
    int row;
    QPointF place;
    double diameter;
    QColor color;
    QString tip;
  };
  struct Roof {
    QString name;
    double teraflops;
    double gigabytes;
  };

  void plot();
  void plotRoofs(double left, double right);
  const Point* pointAt(QPoint position) const;

  QCustomPlot* plot_;
  std::vector<Point> points_;  // the largest first, so that it hides none
  std::vector<Roof> roofs_;
  QString note_;
  int highlighted_ = -1;
};

}  // namespace tb::ui
