#pragma once

#include <QWidget>

#include "ui/state/trace_state.h"

namespace tb::ui {

/// A bar for each step of one trace. Its height is the step's duration, and its darker part the GPU's busy time. A
/// click or an arrow key brings a step into focus.
class StepStrip : public QWidget {
 public:
  StepStrip(TraceState& state, std::size_t section);

  /// Sets each step's GPU busy time; empty without a GPU.
  void setBusyTimes(std::vector<Nanoseconds> busy);
  QSize sizeHint() const override;

 protected:
  bool event(QEvent* event) override;
  void paintEvent(QPaintEvent* event) override;
  void mousePressEvent(QMouseEvent* event) override;
  void mouseMoveEvent(QMouseEvent* event) override;
  void keyPressEvent(QKeyEvent* event) override;

 private:
  /// The number of bars. If the steps do not all fit, each bar shows the longest of several.
  std::size_t barCount() const;
  std::size_t stepOfBar(std::size_t bar) const;
  std::size_t stepAt(int x) const;

  TraceState& state_;
  std::size_t section_;
  std::shared_ptr<const Trace> trace_;
  std::vector<Nanoseconds> busy_;
};

}  // namespace tb::ui
