#pragma once

#include <QWidget>

#include "core/trace/analysis/roofline/roofline_plot.h"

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
  using Point = RooflinePlot::Point;
  using Roof = RooflinePlot::Roof;

  void plot();
  void plotRoofs(double left, double right);
  QString note() const;
  QPoint pixelOf(const Point& point) const;
  const Point* pointAt(QPoint position) const;

  QCustomPlot* plot_;
  RooflinePlot content_;
  int highlighted_ = -1;
};

}  // namespace tb::ui
