#include "ui/timeline/timeline_view.h"

#include <QHelpEvent>
#include <QPainter>
#include <QScrollBar>
#include <QToolTip>

#include "core/trace/store/level_of_detail.h"
#include "core/trace/store/nesting.h"
#include "ui/base/strings.h"
#include "ui/theme/theme.h"
#include "ui/timeline/overlay_painter.h"
#include "ui/timeline/scene_painter.h"
#include "ui/timeline/slice_search.h"

namespace tb::ui {
namespace {

constexpr int kGesturePauseMs = 600;
constexpr std::size_t kMaxRemembered = 200;

}  // namespace

TimelineView::TimelineView(TraceState& state) : state_(state) {
  setAccessibleName("Timeline");
  setFocusPolicy(Qt::StrongFocus);
  setMouseTracking(true);
  setAttribute(Qt::WA_OpaquePaintEvent);
  setMinimumSize(kGutterWidth * 2, kRulerHeight * 4);
  frames_.setInterval(16);
  frames_.setTimerType(Qt::PreciseTimer);
  connect(&frames_, &QTimer::timeout, this, &TimelineView::moveWhileHeld);
  connect(&state, &TraceState::changed, this, &TimelineView::takeTraces);
  connect(&state, &TraceState::stepChanged, this, &TimelineView::takeSteps);
  connect(&state, &TraceState::selectionChanged, this, &TimelineView::takeSelection);
  connect(&state, &TraceState::rangeChanged, this, [this] {
    scene_.range = state_.range();
    update();
  });
  connect(&Theme::instance(), &Theme::changed, this, &TimelineView::refresh);
}

void TimelineView::takeTraces() {
  scene_.setTraces(state_.shown(), QFontMetrics(timelineFont()).height() + 2);
  raster_.forget();
  qDeleteAll(std::exchange(bars_, {}));
  for (std::size_t section = 0; section < scene_.sections.size(); ++section) {
    QScrollBar* bar = bars_.emplace_back(new QScrollBar(Qt::Vertical, this));
    connect(bar, &QScrollBar::valueChanged, this,
            [this, section](int value) { scroll(section, value - scene_.sections[section].scroll); });
  }
  search(search_);
  fitStep();
  history_.clear();
}

void TimelineView::takeSteps() {
  for (std::size_t section = 0; section < scene_.sections.size(); ++section) {
    ShownTrace& shown = scene_.sections[section].shown;
    if (shown.origin != state_.shown()[section].origin) scene_.marks.clear();
    shown = state_.shown()[section];
  }
  fitStep();
}

void TimelineView::takeSelection() {
  scene_.select(state_.selection());
  update();
}

void TimelineView::refresh() {
  scene_.layOut(size());
  for (std::size_t section = 0; section < bars_.size(); ++section) {
    QScrollBar& bar = *bars_[section];
    const QRect pane = scene_.panes()[section].scrolled;
    const QSignalBlocker blocker(bar);
    bar.setGeometry(width() - kScrollBarWidth, pane.top(), kScrollBarWidth, pane.height());
    bar.setRange(0, scene_.mostScroll(section));
    bar.setPageStep(pane.height());
    bar.setValue(scene_.sections[section].scroll);
    bar.setVisible(bar.maximum() > 0);
  }
  stale_ = true;
  update();
}

void TimelineView::remember(bool gradual) {
  if (!gradual || !sinceMoved_.isValid() || sinceMoved_.elapsed() > kGesturePauseMs) {
    if (history_.size() == kMaxRemembered) history_.erase(history_.begin());
    history_.emplace_back(scene_.window.begin, scene_.window.length);
  }
  if (gradual) {
    sinceMoved_.start();
  } else {
    sinceMoved_.invalidate();
  }
}

void TimelineView::undoZoom() {
  if (history_.empty()) return;
  std::tie(scene_.window.begin, scene_.window.length) = history_.back();
  history_.pop_back();
  sinceMoved_.invalidate();
  refresh();
}

void TimelineView::fit(TimeRange range) {
  remember(false);
  scene_.window.fit(range);
  refresh();
}

void TimelineView::fitStep() {
  fit(scene_.focus());
}

void TimelineView::fitAll() {
  fit(scene_.bounds());
}

void TimelineView::zoom(double factor, double x) {
  remember(true);
  scene_.window.zoom(factor, x, scene_.bounds());
  refresh();
}

void TimelineView::pan(double pixels) {
  remember(true);
  scene_.window.pan(pixels, scene_.bounds());
  refresh();
}

void TimelineView::scroll(std::size_t section, int pixels) {
  if (section >= scene_.sections.size()) return;
  scene_.sections[section].scroll += pixels;
  refresh();
}

std::optional<TimeRange> TimelineView::selectedRange() const {
  return state_.selection() ? scene_.rangeOf(*state_.selection()) : state_.range();
}

void TimelineView::revealSelection() {
  const auto range = selectedRange();
  if (!range) return;
  const Nanoseconds margin = state_.selection() ? range->length() : 0;
  if (state_.selection()) scene_.scrollTo(*state_.selection());
  fit({range->begin - margin, range->end + margin});
}

void TimelineView::centreOrFit() {
  const auto range = selectedRange();
  if (!range) return;
  const TimeWindow& window = scene_.window;
  const double offCentre = window.xOf(range->begin + range->length() / 2) - window.left - window.width / 2;
  if (state_.selection()) scene_.scrollTo(*state_.selection());
  if (std::abs(offCentre) > 1) {
    sinceMoved_.invalidate();
    pan(offCentre);
  } else {
    fit(*range);
  }
}

void TimelineView::toggleMark() {
  const auto range = selectedRange();
  if (!range) {
    scene_.marks.clear();
  } else if (std::erase(scene_.marks, *range) == 0) {
    scene_.marks.push_back(*range);
  }
  update();
}

void TimelineView::search(const QString& text) {
  search_ = text;
  emit searched(searchSlices(scene_, text));
  refresh();
}

void TimelineView::goToMatch(int direction) {
  if (const auto match = nextMatch(scene_, state_.selection(), direction)) bringIntoView(*match);
}

void TimelineView::bringIntoView(SliceRef slice) {
  state_.select(slice);
  scene_.scrollTo(slice);
  const TimeWindow& window = scene_.window;
  const TimeRange range = scene_.rangeOf(slice);
  if (window.xOf(range.end) < window.left || window.xOf(range.begin) > window.left + window.width)
    pan(window.xOf(range.begin) - window.left - window.width / 2);
  refresh();
}

void TimelineView::selectNeighbour(int direction) {
  const auto selection = state_.selection();
  if (!selection) {
    selectAcross(1);
    return;
  }
  const Trace& trace = scene_.sections[selection->section].trace();
  const Track& track = trace.trackOf(selection->slice);
  const SliceIndex slice = selection->slice;
  const auto placeOf = [&](SliceIndex one) { return std::pair(trace.start[one], one); };
  std::optional<SliceIndex> best;
  for (const Lane lane : track.lanes) {
    // A stream's further lanes are only overlaps, whereas a thread's are depths.
    if (track.kind != SliceKind::Kernel && !lane.contains(slice)) continue;
    const auto slices = lane.indices();
    const auto after = std::ranges::partition_point(slices, [&](SliceIndex one) {
      return direction > 0 ? placeOf(one) <= placeOf(slice) : placeOf(one) < placeOf(slice);
    });
    const SliceIndex next = lane.first + static_cast<SliceIndex>(after - slices.begin()) - (direction > 0 ? 0 : 1);
    if (lane.contains(next) && (!best || (placeOf(next) < placeOf(*best)) == (direction > 0))) best = next;
  }
  if (best) bringIntoView({selection->section, *best});
}

void TimelineView::selectAcross(int direction) {
  const auto selection = state_.selection();
  const TimeWindow& window = scene_.window;
  const auto reach = static_cast<Nanoseconds>(window.length / 2);
  Nanoseconds time = window.timeAt(window.left) + reach;
  if (selection) time = std::clamp(time, scene_.rangeOf(*selection).begin, scene_.rangeOf(*selection).end);
  std::vector<std::pair<std::size_t, Lane>> lanes;
  for (std::size_t index = 0; index < scene_.sections.size(); ++index) {
    const Section& section = scene_.sections[index];
    for (const Section::Rows* rows : {&section.pinned(), &section.scrolled()}) {
      for (const SectionRow& row : rows->rows) {
        if (row.kind == SectionRow::Kind::Lane) lanes.emplace_back(index, section.laneOf(row));
      }
    }
  }
  if (direction < 0) std::ranges::reverse(lanes);
  auto lane = std::ranges::find_if(lanes, [&](const auto& one) {
    return selection && one.first == selection->section && one.second.contains(selection->slice);
  });
  for (lane = lane == lanes.end() ? lanes.begin() : lane + 1; lane != lanes.end(); ++lane) {
    const Section& section = scene_.sections[lane->first];
    if (const auto slice = sliceNear(section.trace(), lane->second, time + section.shown.origin, reach)) {
      bringIntoView({lane->first, *slice});
      return;
    }
  }
}

void TimelineView::followLink(int direction) {
  const auto selection = state_.selection();
  if (!selection) return;
  const Trace& trace = scene_.sections[selection->section].trace();
  SliceIndex next = causeOf(trace, selection->slice);
  if (direction > 0) {
    const std::vector<SliceIndex> effects = effectsOf(trace, selection->slice);
    next = effects.empty() ? kNoSlice : effects.front();
    if (next != kNoSlice && isGpuActivity(trace.kind(next)) && trace.parent[next] != selection->slice)
      next = trace.parent[next];
  }
  if (next != kNoSlice) bringIntoView({selection->section, next});
}

void TimelineView::paintEvent(QPaintEvent* /*event*/) {
  const double ratio = devicePixelRatioF();
  const QSize pixels(static_cast<int>(std::ceil(width() * ratio)), static_cast<int>(std::ceil(height() * ratio)));
  if (tracks_.size() != pixels || tracks_.devicePixelRatio() != ratio) {
    tracks_ = QImage(pixels, QImage::Format_RGB32);
    tracks_.setDevicePixelRatio(ratio);
    tracks_.fill(colors().surface);
    stale_ = true;
  }
  if (std::exchange(stale_, false)) paintTracks(tracks_, scene_, raster_);
  QPainter painter(this);
  painter.drawImage(0, 0, tracks_);
  paintOverlay(painter, scene_, drag_ == Drag::None ? pointer_ : std::nullopt);
  if (hasFocus()) painter.fillRect(kGutterWidth, kRulerHeight - 1, width(), 1, colors().accent);
}

void TimelineView::resizeEvent(QResizeEvent* /*event*/) {
  refresh();
}

QString TimelineView::tipAt(QPoint point) const {
  if (const auto slice = scene_.sliceAt(point))
    return describeSlice(scene_.sections[slice->section].shown, slice->slice, false);
  const auto placed = scene_.rowAt(point);
  if (!placed || placed->row.kind == SectionRow::Kind::Group) return {};
  const Section& section = scene_.sections[placed->section];
  const Section::Item& item = section.items()[placed->row.item];
  if (pinRect(*placed).contains(point)) return item.pinned ? "Unpin" : "Keep on top";
  if (point.x() < kGutterWidth) return item.name + " · " + section.groups()[item.group].name;
  if (item.counter == nullptr) return {};
  const double value =
      peaksOf(*item.counter, section.shown.own({scene_.window.timeAt(point.x()), scene_.window.timeAt(point.x() + 1)}),
              1)
          .front();
  return std::isnan(value) ? QString() : item.name + ": " + describeValue(*item.counter, value);
}

bool TimelineView::event(QEvent* event) {
  if (event->type() == QEvent::NativeGesture) {
    const auto& gesture = *static_cast<QNativeGestureEvent*>(event);
    if (gesture.gestureType() == Qt::ZoomNativeGesture) zoom(std::exp(gesture.value()), gesture.position().x());
    return true;
  }
  if (event->type() != QEvent::ToolTip) return QWidget::event(event);
  const auto& help = *static_cast<QHelpEvent*>(event);
  QToolTip::showText(help.globalPos(), plainTip(tipAt(help.pos())), this,
                     QRect(help.pos() - QPoint(2, 2), QSize(5, 5)));
  return true;
}

}  // namespace tb::ui
