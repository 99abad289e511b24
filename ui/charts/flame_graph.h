#pragma once

#include <QWidget>

#include "core/tables/table.h"

namespace tb::ui {

/// Draws a table of stacks with callers above what they call. A click widens a frame to the view.
class FlameGraph : public QWidget {
  Q_OBJECT

 public:
  FlameGraph();
  void display(const Table& stacks);
  /// Widens a row's frame; -1 shows everything.
  void focusOn(int row);
  QRectF rectOf(int row) const;

 signals:
  void chosen(int row);
  void activated(int row);

 protected:
  void paintEvent(QPaintEvent* event) override;
  void mousePressEvent(QMouseEvent* event) override;
  void mouseDoubleClickEvent(QMouseEvent* event) override;
  void mouseMoveEvent(QMouseEvent* event) override;

 private:
  struct Frame {
    QString name;
    double begin;  // in nanoseconds from the left
    double time;
    int depth;
    WorkClass work;
  };

  int pitch() const { return fontMetrics().height() + 4; }
  int rowAt(QPoint position) const;

  std::vector<Frame> frames_;
  double total_ = 0;
  int focus_ = -1;
  int trunk_ = 0;  // the outermost frames that hold everything, and are not drawn
};

}  // namespace tb::ui
