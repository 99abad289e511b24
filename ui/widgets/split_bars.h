#pragma once

#include <QWidget>

#include "core/trace/analysis/time_split.h"

namespace tb::ui {

/// Shows the time breakdown of traces, or of a script's steps, as stacked bars on one scale.
class SplitBars : public QWidget {
 public:
  struct Bar {
    QString title;
    TimeSplit split;
  };

  struct Segment {
    QString name;
    QColor color;     // invalid for idle time, which is left unfilled
    double time = 0;  // in nanoseconds
  };
  /// Each stack that is shown together has the same segments, in the same order.
  struct Stack {
    QString title;
    std::vector<Segment> segments;

    double total() const;
  };

  SplitBars();
  void display(const std::vector<Bar>& bars);
  void displayStacks(std::vector<Stack> stacks);

 protected:
  bool event(QEvent* event) override;
  void paintEvent(QPaintEvent* event) override;

 private:
  struct Part : Segment {
    QRectF rect;
  };

  int pitch() const;
  int titleWidth() const;
  std::vector<Part> partsOf(std::size_t bar) const;

  std::vector<Stack> bars_;
};

}  // namespace tb::ui
