#pragma once

#include <QWidget>

#include "core/analysis/time_split.h"

namespace tb::ui {

/// Where the time of one or two traces goes, as stacked bars on one scale. Idle time is empty.
class SplitBars : public QWidget {
 public:
  struct Bar {
    QString title;
    TimeSplit split;
  };

  SplitBars();
  void display(std::vector<Bar> bars);

 protected:
  bool event(QEvent* event) override;
  void paintEvent(QPaintEvent* event) override;

 private:
  struct Part {
    QRectF rect;
    std::optional<WorkClass> work;
    QString name;
    double time = 0;
  };

  int pitch() const;
  int titleWidth() const;
  std::vector<Part> partsOf(std::size_t bar) const;

  std::vector<Bar> bars_;
};

}  // namespace tb::ui
