#pragma once

#include <QElapsedTimer>
#include <QTimer>
#include <QWidget>
#include <set>

#include "ui/timeline/box_raster.h"

class QScrollBar;

namespace tb::ui {

/// The zoomable timeline of a TraceState: turns the mouse and the keys into a window of time and a selection.
class TimelineView : public QWidget {
  Q_OBJECT

 public:
  explicit TimelineView(TraceState& state);

  void fitStep();
  void fitAll();
  void fit(TimeRange range);
  /// Zooms and scrolls to the selected slice, or else the selected range.
  void revealSelection();
  /// Searches slice names, and dims the slices that do not match.
  void search(const QString& text);
  void goToMatch(int direction);

  const Scene& scene() const { return scene_; }

 signals:
  void searchWanted();
  void searched(std::size_t matches);
  void drawerWanted();
  void helpWanted();

 protected:
  bool event(QEvent* event) override;
  void paintEvent(QPaintEvent* event) override;
  void resizeEvent(QResizeEvent* event) override;

  // In timeline_input.cpp.
  void wheelEvent(QWheelEvent* event) override;
  void mousePressEvent(QMouseEvent* event) override;
  void mouseMoveEvent(QMouseEvent* event) override;
  void mouseReleaseEvent(QMouseEvent* event) override;
  void mouseDoubleClickEvent(QMouseEvent* event) override;
  void leaveEvent(QEvent* event) override;
  void keyPressEvent(QKeyEvent* event) override;
  void keyReleaseEvent(QKeyEvent* event) override;
  void focusOutEvent(QFocusEvent* event) override;

 private:
  enum class Drag { None, Pressed, Range, Pan };
  enum class Motion { In, Out, Left, Right };

  void takeTraces();
  void takeSteps();
  void takeSelection();
  /// Lays out and repaints the tracks. Call it after any change to their picture.
  void refresh();
  void zoom(double factor, double x);
  void pan(double pixels);
  void scroll(std::size_t section, int pixels);
  /// Saves the time window for Backspace before it changes. `gradual` changes in quick succession count as one.
  void remember(bool gradual);
  void undoZoom();
  void centreOrFit();
  void toggleMark();
  std::optional<TimeRange> selectedRange() const;
  void bringIntoView(SliceRef slice);
  void selectNeighbour(int direction);
  void selectAcross(int direction);
  void followLink(int direction);
  QString tipAt(QPoint point) const;

  static std::optional<Motion> motionOf(int key);
  void move(Motion motion, double seconds);
  void moveWhileHeld();
  void clickName(QPoint point);
  std::size_t sectionAt(int y) const;

  TraceState& state_;
  Scene scene_;
  QImage tracks_;
  bool stale_ = true;  // whether tracks_ needs repainting
  BoxRaster raster_;
  std::vector<QScrollBar*> bars_;  // by section
  QString search_;
  std::vector<std::pair<double, double>> history_;  // each window's beginning and length
  QElapsedTimer sinceMoved_;
  std::set<Motion> held_;
  QTimer frames_;
  QElapsedTimer sinceFrame_;
  Drag drag_ = Drag::None;
  QPoint pressed_;
  Nanoseconds pressedTime_ = 0;
  std::optional<QPoint> pointer_;
};

}  // namespace tb::ui
