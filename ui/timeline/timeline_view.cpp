#include "ui/timeline/timeline_view.h"

#include <QApplication>
#include <QMouseEvent>
#include <QPainter>
#include <QScrollBar>
#include <QToolTip>

#include "core/trace/level_of_detail.h"
#include "ui/theme/theme.h"
#include "ui/widgets/strings.h"

namespace tb::ui {
namespace {

constexpr double kKeyZoom = 1.25;
constexpr double kKeyPan = 0.08;  // of the width
constexpr int kPointerReach = 3;  // pixels

}  // namespace

TimelineView::TimelineView(TraceState& state) : state_(state) {
  setAccessibleName("Timeline");
  setFrameShape(QFrame::NoFrame);
  setFocusPolicy(Qt::StrongFocus);
  viewport()->setMouseTracking(true);
  window_.left = kGutterWidth;
  connect(&state, &TraceState::changed, this, &TimelineView::takeTraces);
  connect(&state, &TraceState::selectionChanged, this, &TimelineView::takeSelection);
  connect(&state, &TraceState::rangeChanged, viewport(), qOverload<>(&QWidget::update));
}

void TimelineView::takeTraces() {
  scene_.setTraces(state_.shown(), fontMetrics().height() + 1);
  matches_ = scene_.matches();
  verticalScrollBar()->setValue(0);
  fitScrollBar();
  fitStep();
}

void TimelineView::takeSelection() {
  linked_.clear();
  if (const auto& selection = state_.selection()) {
    for (const SliceIndex other : state_.shown()[selection->section].trace->linked(selection->slice))
      linked_.push_back({selection->section, other});
  }
  viewport()->update();
}

void TimelineView::fit(TimeRange range) {
  window_.fit(range);
  viewport()->update();
}

void TimelineView::fitStep() {
  fit(scene_.typicalSteps());
}
void TimelineView::fitAll() {
  fit(scene_.bounds());
}

void TimelineView::revealSelection() {
  if (const auto selection = state_.selection()) {
    const TimeRange range = scene_.rangeOf(*selection);
    fit({range.begin - range.length(), range.end + range.length()});
    selectAndShow(*selection);
  } else if (state_.range()) {
    fit(*state_.range());
  }
}

std::size_t TimelineView::search(const QString& text) {
  scene_.setSearch(text);
  matches_ = scene_.matches();
  viewport()->update();
  return matches_.size();
}

void TimelineView::goToMatch(int direction) {
  if (matches_.empty()) return;
  auto current = std::find(matches_.begin(), matches_.end(), state_.selection());
  if (current == matches_.end()) {  // start with the first in view
    const Nanoseconds left = window_.timeAt(kGutterWidth);
    current = std::find_if(matches_.begin(), matches_.end(),
                           [&](SliceRef slice) { return scene_.rangeOf(slice).begin >= left; });
    direction = 0;
  }
  const auto count = std::ssize(matches_);
  selectAndShow(matches_[static_cast<std::size_t>((current - matches_.begin() + direction + count) % count)]);
}

void TimelineView::selectAndShow(SliceRef slice) {
  state_.select(slice);
  scene_.expandTrack(slice.section, state_.shown()[slice.section].trace->track[slice.slice]);
  fitScrollBar();
  const double x = window_.xOf(scene_.rangeOf(slice).begin);
  if (x < window_.left || x > window_.left + window_.width)
    window_.pan(x - window_.left - window_.width / 2, scene_.bounds());
  if (const SceneRow* row = scene_.rowOf(slice)) {
    QScrollBar& bar = *verticalScrollBar();
    if (row->top < bar.value() || row->top + row->height > bar.value() + bar.pageStep())
      bar.setValue(row->top - bar.pageStep() / 2);
  }
  viewport()->update();
}

void TimelineView::selectNeighbour(int direction) {
  const auto selection = state_.selection();
  const SceneRow* row = selection ? scene_.rowOf(*selection) : nullptr;
  if (row == nullptr) return;
  const std::vector<SliceIndex>& slices = scene_.laneOf(*row).slices;
  const auto next = std::find(slices.begin(), slices.end(), selection->slice) - slices.begin() + direction;
  if (next >= 0 && next < std::ssize(slices))
    selectAndShow({selection->section, slices[static_cast<std::size_t>(next)]});
}

void TimelineView::fitScrollBar() {
  const int room = viewport()->height() - kRulerHeight;
  verticalScrollBar()->setRange(0, std::max(0, scene_.height() + 8 - room));
  verticalScrollBar()->setPageStep(room);
  verticalScrollBar()->setSingleStep(fontMetrics().height());
}

const SceneRow* TimelineView::rowAt(QPoint point) const {
  const SceneRow* row =
      point.y() < kRulerHeight ? nullptr : scene_.rowAt(point.y() - kRulerHeight + verticalScrollBar()->value());
  return row != nullptr && !row->isHeading() ? row : nullptr;
}

std::optional<SliceRef> TimelineView::sliceAt(QPoint point) const {
  const SceneRow* row = rowAt(point);
  if (row == nullptr || point.x() < kGutterWidth) return std::nullopt;
  const ShownTrace& shown = scene_.traces()[row->section];
  const auto slice = sliceNear(*shown.trace, scene_.laneOf(*row), window_.timeAt(point.x()) + shown.origin,
                               kPointerReach * window_.pixel());
  return slice ? std::optional(SliceRef{row->section, *slice}) : std::nullopt;
}

void TimelineView::paintEvent(QPaintEvent* /*event*/) {
  QPainter painter(viewport());
  paintScene(painter, scene_,
             {viewport()->size(), window_, verticalScrollBar()->value(), state_.selection(), linked_, state_.range()});
  if (hasFocus()) painter.fillRect(kGutterWidth, kRulerHeight - 1, width(), 1, colors().accent);
}

void TimelineView::resizeEvent(QResizeEvent* /*event*/) {
  window_.width = std::max(1, viewport()->width() - kGutterWidth);
  fitScrollBar();
}

void TimelineView::wheelEvent(QWheelEvent* event) {
  const QPoint turn = event->angleDelta();
  if (event->modifiers().testFlag(Qt::ControlModifier)) {
    window_.zoom(std::pow(1.4, turn.y() / 120.0), event->position().x(), scene_.bounds());
  } else if (std::abs(turn.x()) > std::abs(turn.y()) || event->modifiers().testFlag(Qt::ShiftModifier)) {
    window_.pan(-(turn.x() + turn.y()), scene_.bounds());
  } else {
    QAbstractScrollArea::wheelEvent(event);
  }
  viewport()->update();
}

void TimelineView::mousePressEvent(QMouseEvent* event) {
  pressed_ = pointer_ = event->pos();
  drag_ =
      event->button() != Qt::LeftButton || event->modifiers().testFlag(Qt::ShiftModifier) ? Drag::Pan : Drag::Pressed;
}

void TimelineView::mouseMoveEvent(QMouseEvent* event) {
  const QPoint moved = event->pos() - std::exchange(pointer_, event->pos());
  if (drag_ == Drag::Pressed && pressed_.x() >= kGutterWidth && std::abs(pointer_.x() - pressed_.x()) > kPointerReach)
    drag_ = Drag::Range;
  if (drag_ == Drag::Range) {
    const Nanoseconds from = window_.timeAt(pressed_.x());
    const Nanoseconds to = window_.timeAt(std::max(kGutterWidth, pointer_.x()));
    state_.select({});
    state_.selectRange(TimeRange{std::min(from, to), std::max(from, to)});
  } else if (drag_ == Drag::Pan) {
    window_.pan(-moved.x(), scene_.bounds());
    verticalScrollBar()->setValue(verticalScrollBar()->value() - moved.y());
    viewport()->update();
  }
}

void TimelineView::mouseReleaseEvent(QMouseEvent* event) {
  if (std::exchange(drag_, Drag::None) != Drag::Pressed) return;
  if (event->pos().x() >= kGutterWidth) {
    state_.selectRange({});
    state_.select(sliceAt(event->pos()));
  } else if (const SceneRow* row = rowAt(event->pos())) {
    scene_.toggleTrack(row->section, row->track);
    fitScrollBar();
    viewport()->update();
  }
}

void TimelineView::mouseDoubleClickEvent(QMouseEvent* event) {
  if (sliceAt(event->pos())) {
    revealSelection();
  } else {
    mousePressEvent(event);
  }
}

void TimelineView::keyPressEvent(QKeyEvent* event) {
  const double anchor = underMouse() ? pointer_.x() : window_.left + window_.width / 2;
  switch (event->modifiers().testAnyFlags(Qt::ControlModifier | Qt::AltModifier) ? Qt::Key_unknown : event->key()) {
    case Qt::Key_W:
    case Qt::Key_Plus:
    case Qt::Key_Equal: window_.zoom(kKeyZoom, anchor, scene_.bounds()); break;
    case Qt::Key_S:
    case Qt::Key_Minus: window_.zoom(1 / kKeyZoom, anchor, scene_.bounds()); break;
    case Qt::Key_A:
    case Qt::Key_Left: window_.pan(-kKeyPan * window_.width, scene_.bounds()); break;
    case Qt::Key_D:
    case Qt::Key_Right: window_.pan(kKeyPan * window_.width, scene_.bounds()); break;
    case Qt::Key_F: revealSelection(); break;
    case Qt::Key_Home: fitAll(); break;
    case Qt::Key_Comma: selectNeighbour(-1); break;
    case Qt::Key_Period: selectNeighbour(1); break;
    case Qt::Key_BracketLeft:
    case Qt::Key_BracketRight:
      if (!linked_.empty()) selectAndShow(linked_.front());
      break;
    case Qt::Key_Slash: emit searchWanted(); break;
    case Qt::Key_Escape:
      state_.select({});
      state_.selectRange({});
      break;
    default: QAbstractScrollArea::keyPressEvent(event);
  }
  viewport()->update();
}

bool TimelineView::viewportEvent(QEvent* event) {
  if (event->type() != QEvent::ToolTip) return QAbstractScrollArea::viewportEvent(event);
  const auto& help = *static_cast<QHelpEvent*>(event);
  const auto slice = sliceAt(help.pos());
  QToolTip::showText(help.globalPos(),
                     slice ? plainTip(describeSlice(scene_.traces()[slice->section], slice->slice, false)) : QString(),
                     this);
  return true;
}

}  // namespace tb::ui
