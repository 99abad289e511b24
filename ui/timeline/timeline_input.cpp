// The part of TimelineView that reads the mouse and the keys.

#include <QMouseEvent>

#include "ui/timeline/overlay_painter.h"
#include "ui/timeline/timeline_view.h"

namespace tb::ui {
namespace {

constexpr double kZoomPerSecond = 14;  // while a key is held
constexpr double kWidthsPerSecond = 1.1;
constexpr double kTapSeconds = 0.05;  // what a key does at once
constexpr double kZoomPerNotch = 1.4;
constexpr int kDragThreshold = 3;  // pixels

}  // namespace

std::size_t TimelineView::sectionAt(int y) const {
  return scene_.panes().size() > 1 && y >= scene_.panes().back().heading.top() ? scene_.panes().size() - 1 : 0;
}

void TimelineView::wheelEvent(QWheelEvent* event) {
  const QPoint turn = event->angleDelta();
  const QPoint pixels = event->pixelDelta().isNull() ? turn / 2 : event->pixelDelta();
  if (event->modifiers().testFlag(Qt::ControlModifier)) {
    zoom(std::pow(kZoomPerNotch, turn.y() / 120.0), event->position().x());
  } else if (std::abs(turn.x()) > std::abs(turn.y()) || event->modifiers().testFlag(Qt::ShiftModifier)) {
    pan(-(pixels.x() + pixels.y()));
  } else {
    scroll(sectionAt(static_cast<int>(event->position().y())), -pixels.y());
  }
}

void TimelineView::mousePressEvent(QMouseEvent* event) {
  pointer_ = pressed_ = event->pos();
  pressedTime_ = scene_.window.timeAt(pressed_.x());
  drag_ =
      event->button() != Qt::LeftButton || event->modifiers().testFlag(Qt::ShiftModifier) ? Drag::Pan : Drag::Pressed;
  if (drag_ == Drag::Pan) setCursor(Qt::ClosedHandCursor);
}

void TimelineView::mouseMoveEvent(QMouseEvent* event) {
  const QPoint now = event->pos();
  const QPoint moved = now - std::exchange(pointer_, now).value_or(now);
  if (drag_ == Drag::Pressed && pressed_.x() >= kGutterWidth && std::abs(now.x() - pressed_.x()) > kDragThreshold)
    drag_ = Drag::Range;
  if (drag_ == Drag::Range) {
    const Nanoseconds to = scene_.window.timeAt(std::clamp(now.x(), kGutterWidth, std::max(kGutterWidth, width())));
    state_.select({});
    state_.selectRange(TimeRange{std::min(pressedTime_, to), std::max(pressedTime_, to)});
  } else if (drag_ == Drag::Pan) {
    pan(-moved.x());
    scroll(sectionAt(pressed_.y()), -moved.y());
  }
  update();
}

void TimelineView::mouseReleaseEvent(QMouseEvent* event) {
  unsetCursor();
  if (std::exchange(drag_, Drag::None) != Drag::Pressed) return;
  const auto placed = scene_.rowAt(event->pos());
  if (event->pos().x() < kGutterWidth || (placed && placed->row.kind == SectionRow::Kind::Group)) {
    clickName(event->pos());
  } else {
    state_.selectRange({});
    state_.select(scene_.sliceAt(event->pos()));
  }
}

void TimelineView::clickName(QPoint point) {
  const auto placed = scene_.rowAt(point);
  if (!placed) return;
  Section& section = scene_.sections[placed->section];
  if (placed->row.kind != SectionRow::Kind::Group && placed->row.lane == 0 && point.x() >= pinRect(*placed).left()) {
    section.togglePin(placed->row.item);
  } else {
    section.toggleFold(placed->row);
  }
  refresh();
}

void TimelineView::mouseDoubleClickEvent(QMouseEvent* event) {
  if (event->button() == Qt::LeftButton && scene_.sliceAt(event->pos())) {
    revealSelection();
  } else {
    mousePressEvent(event);
  }
}

void TimelineView::leaveEvent(QEvent* /*event*/) {
  pointer_.reset();
  update();
}

std::optional<TimelineView::Motion> TimelineView::motionOf(int key) {
  switch (key) {
    case Qt::Key_W:
    case Qt::Key_Plus:
    case Qt::Key_Equal: return Motion::In;
    case Qt::Key_S:
    case Qt::Key_Minus: return Motion::Out;
    case Qt::Key_A:
    case Qt::Key_Left: return Motion::Left;
    case Qt::Key_D:
    case Qt::Key_Right: return Motion::Right;
    default: return std::nullopt;
  }
}

void TimelineView::move(Motion motion, double seconds) {
  const TimeWindow& window = scene_.window;
  if (motion == Motion::Left || motion == Motion::Right) {
    pan((motion == Motion::Left ? -1 : 1) * kWidthsPerSecond * seconds * window.width);
    return;
  }
  const auto selected = selectedRange();
  const double anchor = pointer_ && pointer_->x() >= kGutterWidth ? pointer_->x()
                        : selected                                ? window.xOf(selected->begin + selected->length() / 2)
                                                                  : window.left + window.width / 2;
  zoom(std::pow(kZoomPerSecond, motion == Motion::In ? seconds : -seconds), anchor);
}

void TimelineView::moveWhileHeld() {
  const double seconds = std::min(0.1, static_cast<double>(sinceFrame_.restart()) / 1000);
  for (const Motion motion : held_) move(motion, seconds);
  if (held_.empty()) frames_.stop();
}

void TimelineView::keyPressEvent(QKeyEvent* event) {
  const int key =
      event->modifiers().testAnyFlags(Qt::ControlModifier | Qt::MetaModifier) ? Qt::Key_unknown : event->key();
  if (const auto motion = motionOf(key)) {
    if (!held_.insert(*motion).second) return;
    move(*motion, kTapSeconds);
    sinceFrame_.start();
    frames_.start();
    return;
  }
  const std::optional<SliceRef> selection = state_.selection();
  const std::size_t section = selection ? selection->section : sectionAt(pointer_.value_or(QPoint()).y());
  switch (key) {
    case Qt::Key_F: centreOrFit(); break;
    case Qt::Key_M: toggleMark(); break;
    case Qt::Key_Home: fitAll(); break;
    case Qt::Key_Backspace: undoZoom(); break;
    case Qt::Key_Comma: selectNeighbour(-1); break;
    case Qt::Key_Period: selectNeighbour(1); break;
    case Qt::Key_Up: selectAcross(-1); break;
    case Qt::Key_Down: selectAcross(1); break;
    case Qt::Key_PageUp: scroll(section, -height() / 3); break;
    case Qt::Key_PageDown: scroll(section, height() / 3); break;
    case Qt::Key_BracketLeft: followLink(-1); break;
    case Qt::Key_BracketRight: followLink(1); break;
    case Qt::Key_Slash: emit searchWanted(); break;
    case Qt::Key_Return:
    case Qt::Key_Enter: goToMatch(event->modifiers().testFlag(Qt::ShiftModifier) ? -1 : 1); break;
    case Qt::Key_Q: emit drawerWanted(); break;
    case Qt::Key_Question: emit helpWanted(); break;
    case Qt::Key_P:
      if (selection)
        scene_.sections[section].togglePin(scene_.sections[section].trace().trackIndexOf(selection->slice));
      refresh();
      break;
    case Qt::Key_Escape:
      state_.select({});
      state_.selectRange({});
      break;
    default: QWidget::keyPressEvent(event);
  }
}

void TimelineView::keyReleaseEvent(QKeyEvent* event) {
  if (event->isAutoRepeat()) return;
  // Shift may go up first, and the key then has another name than it had going down.
  if (const auto motion = motionOf(event->key())) {
    held_.erase(*motion);
  } else {
    held_.clear();
  }
}

void TimelineView::focusOutEvent(QFocusEvent* /*event*/) {
  held_.clear();
  update();
}

}  // namespace tb::ui
