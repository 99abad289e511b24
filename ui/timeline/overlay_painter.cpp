#include "ui/timeline/overlay_painter.h"

#include <QPainter>
#include <QPainterPath>

#include "core/base/units.h"
#include "ui/base/strings.h"
#include "ui/theme/theme.h"
#include "ui/timeline/box_raster.h"

namespace tb::ui {
namespace {

constexpr double kArrowSpacing = 14;  // pixels between the heads of one launch's arrows

QString lengthOf(TimeRange range) {
  return qs(formatDuration(static_cast<double>(std::abs(range.length()))));
}

class OverlayPainter {
 public:
  OverlayPainter(QPainter& painter, const Scene& scene)
      : painter_(painter),
        scene_(scene),
        left_(scene.window.left),
        right_(scene.window.left + scene.window.width),
        height_(scene.size().height()) {}

  void paint(std::optional<QPoint> pointer) {
    painter_.setFont(timelineFont());
    paintPins(pointer);
    paintPosition();
    painter_.setClipRect(QRectF(left_, 0, right_ - left_, height_));
    if (scene_.sections.size() > 1) veilOtherSteps();
    paintDifference();
    for (const TimeRange mark : scene_.marks) paintRange(mark, colors().warning, 0.05);
    if (scene_.range) paintRange(*scene_.range, colors().accent, 0.12);
    painter_.setRenderHint(QPainter::Antialiasing);
    if (const auto hovered = pointer ? scene_.sliceAt(*pointer) : std::nullopt)
      outline(*hovered, QPen(colors().text, 1));
    if (!scene_.selection()) return;
    paintLinks(scene_.selection()->section);
    outline(*scene_.selection(), QPen(colors().accent, 2));
  }

 private:
  /// The x of a time, clamped so that drawing stays in the picture even where, as in Qt's SVG, nothing is clipped.
  double xOf(Nanoseconds time) const { return std::clamp(std::floor(scene_.xOf(time)), left_ - 3, right_ + 3); }

  void paintPins(std::optional<QPoint> pointer) {
    const auto hovered = pointer && pointer->x() < kGutterWidth ? scene_.rowAt(*pointer) : std::nullopt;
    for (const PlacedRow& placed : scene_.visibleRows()) {
      if (placed.row.kind == SectionRow::Kind::Group || placed.row.lane > 0 || !placed.clip.contains(pinRect(placed)))
        continue;
      const bool pinned = scene_.sections[placed.section].items()[placed.row.item].pinned;
      const bool isHovered = hovered && hovered->row.kind != SectionRow::Kind::Group &&
                             hovered->section == placed.section && hovered->row.item == placed.row.item;
      if (!pinned && !isHovered) continue;
      painter_.fillRect(pinRect(placed), colors().surface);
      icon("pin", pinned ? Tone::Accent : Tone::Muted).paint(&painter_, pinRect(placed).adjusted(1, 1, -1, -1));
    }
  }

  /// A thin bar along the top: the part of the whole that is in view.
  void paintPosition() {
    const TimeRange all = scene_.bounds();
    const auto xAt = [&](double time) {
      return left_ + (right_ - left_) * std::clamp((time - static_cast<double>(all.begin)) /
                                                       std::max(1.0, static_cast<double>(all.length())),
                                                   0.0, 1.0);
    };
    const double from = xAt(scene_.window.begin);
    const double to = xAt(scene_.window.begin + scene_.window.length);
    if (to - from < right_ - left_)
      painter_.fillRect(QRectF(std::min(from, right_ - 4), 1, std::max(4.0, to - from), 2), colors().faint);
  }

  /// Dims all but the step in focus. A GPU may run its part of a step long after the host, so each has its own range.
  void veilOtherSteps() {
    for (const PlacedRow& placed : scene_.visibleRows()) {
      const Section& section = scene_.sections[placed.section];
      if (!section.shown.step || placed.row.kind != SectionRow::Kind::Lane) continue;
      const Step& step = section.trace().steps[*section.shown.step];
      const TimeRange own =
          section.shown.drawn(isOnGpu(section.items()[placed.row.item].track->kind) ? step.onGpu : step.range);
      const QRect band = placed.rect.intersected(placed.clip);
      for (const auto& [from, to] : {std::pair(left_, xOf(own.begin)), std::pair(xOf(own.end), right_)}) {
        if (to > from)
          painter_.fillRect(QRectF(from, band.top(), to - from, band.height()), translucent(colors().surface, 0.62));
      }
    }
  }

  void paintDifference() {
    std::vector<Nanoseconds> ends;
    for (const Section& section : scene_.sections) {
      if (section.shown.step) ends.push_back(section.shown.drawn(section.trace().steps[*section.shown.step].onGpu).end);
    }
    if (ends.size() < 2) return;
    const TimeRange difference{ends.back(), ends.front()};
    const bool saved = difference.length() >= 0;
    const QColor color = saved ? colors().better : colors().error;
    const double from = xOf(std::min(ends.front(), ends.back()));
    const double to = xOf(std::max(ends.front(), ends.back()));
    if (to < left_ || from > right_) return;
    const QRect heading = scene_.panes().back().heading;
    const double y = heading.center().y();
    painter_.fillRect(QRectF(from, y, to - from, 1), color);
    for (const double x : {from, to}) painter_.fillRect(QRectF(x, y - 5, 1, 11), color);
    const QString text = lengthOf(difference) + (saved ? " saved" : " longer");
    const double width = painter_.fontMetrics().horizontalAdvance(text) + 12;
    const double shownFrom = std::max(from, left_);
    const double shownTo = std::min(to, right_);
    const QRectF tag(shownTo - shownFrom > width + 16 ? (shownFrom + shownTo - width) / 2 : shownFrom - width - 1,
                     heading.top() + 2, width, heading.height() - 4);
    painter_.fillRect(tag, colors().window);
    painter_.setPen(color);
    painter_.drawText(tag, Qt::AlignCenter, text);
  }

  void paintRange(TimeRange range, const QColor& color, double shade) {
    const double from = xOf(range.begin);
    const double to = xOf(range.end);
    if (to < left_ || from > right_) return;
    painter_.fillRect(QRectF(from, 0, to - from, height_), translucent(color, shade));
    for (const double x : {from, to}) painter_.fillRect(QRectF(x, 0, 1, height_), color);
    const QString text = lengthOf(range);
    QRectF tag(0, 5, painter_.fontMetrics().horizontalAdvance(text) + 14, kRulerHeight - 10);
    tag.moveLeft(std::max(left_, std::min((from + to - tag.width()) / 2, right_ - tag.width())));
    painter_.setRenderHint(QPainter::Antialiasing);
    painter_.setPen(Qt::NoPen);
    painter_.setBrush(color);
    painter_.drawRoundedRect(tag, 4, 4);
    painter_.setPen(colors().surface);
    painter_.drawText(tag, Qt::AlignCenter, text);
    painter_.setRenderHint(QPainter::Antialiasing, false);
  }

  /// A slice's rectangle. One that is scrolled out of view lies at the edge of its pane, with no height.
  QRectF boxOf(SliceRef slice) const {
    const PlacedRow placed = scene_.rowOf(slice);
    const TimeRange range = scene_.rangeOf(slice);
    const auto within = [&](int y) {
      return std::clamp(y, placed.clip.top(), std::max(placed.clip.top(), placed.clip.bottom()));
    };
    return {QPointF(xOf(range.begin), within(placed.rect.top())),
            QPointF(std::max(xOf(range.begin) + 1, xOf(range.end)), within(placed.rect.bottom()))};
  }

  void outline(SliceRef slice, const QPen& pen) {
    const QRectF box = boxOf(slice);
    painter_.setPen(pen);
    painter_.setBrush(Qt::NoBrush);
    if (box.height() > 0 && box.right() > left_ && box.left() < right_)
      painter_.drawRect(box.adjusted(-0.5, -0.5, -0.5, 0.5));
  }

  void paintLinks(std::size_t section) {
    SliceIndex lastFrom = kNoSlice;
    double lastX = 0;
    for (const Scene::Link& link : scene_.links()) {
      const double x = xOf(scene_.rangeOf({section, link.to}).begin);
      if (link.from == lastFrom && std::abs(x - lastX) < kArrowSpacing) continue;
      lastFrom = link.from;
      lastX = x;
      const QRectF source = boxOf({section, link.from});
      const QRectF target = boxOf({section, link.to});
      if (std::max(source.right(), target.right()) < left_ || std::min(source.left(), target.left()) > right_) continue;
      const bool upward = target.center().y() < source.center().y();
      const QPointF to(std::min(target.center().x(), target.left() + 6), upward ? target.bottom() : target.top());
      const QPointF from(std::clamp(to.x(), source.left(), source.right()), upward ? source.top() : source.bottom());
      paintArrow(from, to, upward ? -1 : 1, link.backward);
      for (const SliceIndex end : {link.from, link.to}) outline({section, end}, QPen(colors().accent, 1));
    }
  }

  void paintArrow(QPointF from, QPointF to, double direction, bool dashed) {
    const QPointF neck(to.x(), to.y() - 5 * direction);
    const double bend =
        std::max(std::abs(neck.y() - from.y()) / 2, std::min(12.0, std::abs(to.x() - from.x()))) * direction;
    QPainterPath line(from);
    line.cubicTo({from.x(), from.y() + bend}, {neck.x(), neck.y() - bend}, neck);
    painter_.setBrush(Qt::NoBrush);
    painter_.setPen(QPen(colors().accent, 1, dashed ? Qt::DashLine : Qt::SolidLine));
    painter_.drawPath(line);
    const QPointF head[] = {to, neck + QPointF(3, 0), neck - QPointF(3, 0)};
    painter_.setPen(Qt::NoPen);
    painter_.setBrush(colors().accent);
    painter_.drawPolygon(head, 3);
  }

  QPainter& painter_;
  const Scene& scene_;
  double left_;
  double right_;
  int height_;
};

}  // namespace

QRect pinRect(const PlacedRow& placed) {
  return {kGutterWidth - 22, placed.rect.center().y() - 8, 16, 16};
}

void paintOverlay(QPainter& painter, const Scene& scene, std::optional<QPoint> pointer) {
  painter.save();
  OverlayPainter(painter, scene).paint(pointer);
  painter.restore();
}

}  // namespace tb::ui
