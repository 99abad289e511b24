#pragma once

#include <QAbstractScrollArea>

#include "ui/timeline/scene_painter.h"

namespace tb::ui {

/// The zoomable timeline of a TraceState: turns the mouse and the keys into a window of time and a selection.
class TimelineView : public QAbstractScrollArea {
  Q_OBJECT

 public:
  explicit TimelineView(TraceState& state);

  void fitStep();
  void fitAll();
  /// Zooms and scrolls to the selected slice, or else the selected range.
  void revealSelection();
  /// Dims what does not match, and gives the number of slices that do.
  std::size_t search(const QString& text);
  void goToMatch(int direction);

  const TimeWindow& timeWindow() const { return window_; }
  const Scene& scene() const { return scene_; }

 signals:
  void searchWanted();

 protected:
  void paintEvent(QPaintEvent* event) override;
  void resizeEvent(QResizeEvent* event) override;
  void wheelEvent(QWheelEvent* event) override;
  void mousePressEvent(QMouseEvent* event) override;
  void mouseMoveEvent(QMouseEvent* event) override;
  void mouseReleaseEvent(QMouseEvent* event) override;
  void mouseDoubleClickEvent(QMouseEvent* event) override;
  void keyPressEvent(QKeyEvent* event) override;
  bool viewportEvent(QEvent* event) override;

 private:
  enum class Drag { None, Pressed, Range, Pan };

  void takeTraces();
  void takeSelection();
  void fit(TimeRange range);
  void fitScrollBar();
  const SceneRow* rowAt(QPoint point) const;
  std::optional<SliceRef> sliceAt(QPoint point) const;
  void selectAndShow(SliceRef slice);
  void selectNeighbour(int direction);

  TraceState& state_;
  Scene scene_;
  TimeWindow window_;
  std::vector<SliceRef> linked_;
  std::vector<SliceRef> matches_;
  Drag drag_ = Drag::None;
  QPoint pressed_;
  QPoint pointer_;
};

}  // namespace tb::ui
