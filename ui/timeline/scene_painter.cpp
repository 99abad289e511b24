#include "ui/timeline/scene_painter.h"

#include <QPainter>
#include <QPainterPath>

#include "core/base/units.h"
#include "core/trace/level_of_detail.h"
#include "ui/theme/theme.h"
#include "ui/widgets/strings.h"

namespace tb::ui {
namespace {

constexpr double kTickSpacing = 110;  // pixels, at least
constexpr int kNarrowestLabel = 28;

/// 1, 2 or 5 times a power of ten.
Nanoseconds tickStep(const TimeWindow& window) {
  for (Nanoseconds power = 1;; power *= 10) {
    for (const int factor : {1, 2, 5}) {
      if (static_cast<double>(power * factor) >= window.length / window.width * kTickSpacing ||
          power > 1'000'000'000'000'000)
        return power * factor;
    }
  }
}

class ScenePainter {
 public:
  ScenePainter(QPainter& painter, const Scene& scene, const Frame& frame)
      : painter_(painter),
        scene_(scene),
        frame_(frame),
        window_(frame.window),
        width_(frame.size.width()),
        height_(frame.size.height()) {}

  void paint() {
    painter_.fillRect(0, 0, width_, height_, colors().surface);
    painter_.setFont(scaledFont(0.85));
    paintRuler();
    for (const SceneRow& row : scene_.rows()) {
      if (topOf(row) + row.height < kRulerHeight || topOf(row) > height_) continue;
      painter_.setClipRect(0, kRulerHeight, width_, height_);
      if (row.isHeading()) {
        paintHeading(row);
        continue;
      }
      if (row.lane == 0) paintTrackName(row);
      painter_.setClipRect(kGutterWidth, kRulerHeight, width_, height_);
      paintLane(row);
      if (scene_.traces().size() > 1) veilOtherSteps(row);
    }
    painter_.setClipRect(kGutterWidth, kRulerHeight, width_, height_);
    painter_.setRenderHint(QPainter::Antialiasing);
    if (frame_.selection) paintSelection(*frame_.selection);
    painter_.setClipRect(kGutterWidth, 0, width_, height_);
    if (frame_.range) paintRange(*frame_.range);
  }

 private:
  int topOf(const SceneRow& row) const { return kRulerHeight + row.top - frame_.scroll; }

  /// Kept near the screen: deep zoom would overflow an int.
  int xOf(Nanoseconds time) const {
    return static_cast<int>(std::floor(std::clamp(window_.xOf(time), -50.0, width_ + 50.0)));
  }

  void paintRuler() {
    const Nanoseconds step = tickStep(window_);
    const Nanoseconds first = window_.timeAt(kGutterWidth);
    const Nanoseconds last = window_.timeAt(width_);
    Scale scale = durationScale(static_cast<double>(std::max(std::abs(first), std::abs(last))));
    scale.decimals =
        std::max(0, static_cast<int>(std::ceil(std::log10(scale.divisor / static_cast<double>(step)) - 1e-9)));
    for (Nanoseconds time = first / step * step; time <= last; time += step) {
      const int x = xOf(time);
      if (x < kGutterWidth) continue;
      painter_.fillRect(x, 8, 1, height_, translucent(colors().line, 0.55));
      painter_.setPen(colors().muted);
      painter_.drawText(QRect(x + 5, 0, 200, kRulerHeight), Qt::AlignVCenter, qs(scale(static_cast<double>(time))));
    }
    painter_.fillRect(0, kRulerHeight - 1, width_, 1, colors().line);
  }

  void paintHeading(const SceneRow& row) {
    const ShownTrace& shown = scene_.traces()[row.section];
    const QRect band(0, topOf(row), width_, row.height);
    painter_.fillRect(band, colors().window);
    painter_.setFont(scaledFont(0.95, QFont::DemiBold));
    painter_.setPen(scene_.traces().size() > 1 && row.section + 1 == scene_.traces().size() ? colors().accent
                                                                                            : colors().text);
    QRect used;
    painter_.drawText(band.adjusted(16, 0, 0, 0), Qt::AlignVCenter | Qt::TextSingleLine, qs(shown.title), &used);
    painter_.setFont(scaledFont(0.85));
    painter_.setPen(colors().muted);
    const QString length = qs(formatDuration(static_cast<double>(shown.trace->typicalStep().length())));
    painter_.drawText(band.adjusted(used.right() + 12, 0, 0, 0), Qt::AlignVCenter,
                      shown.trace->steps.empty() ? length : "median step " + length + " while traced");
  }

  void paintTrackName(const SceneRow& row) {
    const Track& track = scene_.traces()[row.section].trace->tracks[row.track];
    const QRect area(28, topOf(row), kGutterWidth - 36, row.height);
    painter_.setPen(colors().muted);
    if (track.lanes.size() > 1) {
      painter_.drawText(area.translated(-14, 0), Qt::AlignVCenter,
                        scene_.isCollapsed(row.section, row.track) ? "▸" : "▾");
    }
    painter_.setPen(track.onGpu ? colors().text : colors().muted);
    const QString name = qs(track.onGpu          ? track.process + " · " + track.name
                            : track.name.empty() ? track.process
                                                 : track.name);
    painter_.drawText(area, Qt::AlignVCenter | Qt::TextSingleLine,
                      painter_.fontMetrics().elidedText(name, Qt::ElideRight, area.width()));
  }

  void paintLane(const SceneRow& row) {
    const ShownTrace& shown = scene_.traces()[row.section];
    const TimeRange view{window_.timeAt(kGutterWidth) + shown.origin, window_.timeAt(width_) + shown.origin};
    painter_.setPen(QColor(kSliceLabel));
    for (const Mark& mark : marksOf(*shown.trace, scene_.laneOf(row), view, window_.pixel())) {
      const Scene::Look& look = scene_.lookOf({row.section, mark.slice});
      const int left = xOf(mark.range.begin - shown.origin);
      const int span = xOf(mark.range.end - shown.origin) - left;
      const int full = row.height - 1;
      const int height = std::max(2, static_cast<int>(std::lround(static_cast<float>(full) * mark.busyShare)));
      const QRect box(left, topOf(row) + full - height, std::max(1, span > 3 ? span - 1 : span), height);
      painter_.fillRect(box, look.matches ? colorOf(look.work) : translucent(colorOf(look.work), 0.18));
      const QRect label = box.intersected({kGutterWidth, box.top(), width_, height}).adjusted(4, 0, -2, 0);
      if (look.matches && label.width() >= kNarrowestLabel) {
        painter_.drawText(label, Qt::AlignVCenter | Qt::TextSingleLine,
                          painter_.fontMetrics().elidedText(look.label, Qt::ElideRight, label.width()));
      }
    }
  }

  /// So that the two aligned steps stand out, and with them the difference in their lengths.
  void veilOtherSteps(const SceneRow& row) {
    const ShownTrace& shown = scene_.traces()[row.section];
    const TimeRange step = shown.trace->typicalStep();
    const QColor veil = translucent(colors().surface, 0.65);
    const int end = xOf(step.end - shown.origin);
    painter_.fillRect(0, topOf(row), std::max(0, xOf(step.begin - shown.origin)), row.height, veil);
    painter_.fillRect(end, topOf(row), std::max(0, width_ - end), row.height, veil);
  }

  std::optional<QRectF> boxOf(SliceRef slice) const {
    const SceneRow* row = scene_.rowOf(slice);
    if (row == nullptr) return std::nullopt;
    const TimeRange range = scene_.rangeOf(slice);
    return QRectF(xOf(range.begin), topOf(*row), std::max(1, xOf(range.end) - xOf(range.begin)), row->height - 1);
  }

  void paintSelection(SliceRef selection) {
    const auto box = boxOf(selection);
    if (!box) return;
    painter_.setPen(QPen(colors().accent, 1.2));
    for (const SliceRef other : frame_.linked) {
      const auto target = boxOf(other);
      if (!target) continue;
      const QPointF from(box->left(), box->center().y());
      const QPointF to(target->left(), target->center().y());
      QPainterPath link(from);
      link.cubicTo({from.x(), (from.y() + to.y()) / 2}, {to.x(), (from.y() + to.y()) / 2}, to);
      painter_.drawPath(link);
      painter_.drawRect(*target);
    }
    painter_.setPen(QPen(colors().accent, 2));
    painter_.drawRect(*box);
  }

  void paintRange(TimeRange range) {
    const int left = xOf(range.begin);
    const int right = xOf(range.end);
    painter_.fillRect(left, 0, right - left, height_, translucent(colors().accent, 0.12));
    for (const int x : {left, right}) painter_.fillRect(x, 0, 1, height_, colors().accent);
    const QString text = qs(formatDuration(static_cast<double>(range.length())));
    QRect tag(0, 3, painter_.fontMetrics().horizontalAdvance(text) + 14, kRulerHeight - 7);
    tag.moveLeft((std::max(left, kGutterWidth) + std::min(right, width_) - tag.width()) / 2);
    painter_.setPen(Qt::NoPen);
    painter_.setBrush(colors().accent);
    painter_.drawRoundedRect(tag, 4, 4);
    painter_.setPen(colors().surface);
    painter_.drawText(tag, Qt::AlignCenter, text);
  }

  QPainter& painter_;
  const Scene& scene_;
  const Frame& frame_;
  const TimeWindow& window_;
  int width_;
  int height_;
};

}  // namespace

void paintScene(QPainter& painter, const Scene& scene, const Frame& frame) {
  painter.save();
  ScenePainter(painter, scene, frame).paint();
  painter.restore();
}

}  // namespace tb::ui
