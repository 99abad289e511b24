#include "ui/timeline/scene_painter.h"

#include <QPainter>

#include "core/base/units.h"
#include "core/trace/store/parallel.h"
#include "ui/base/strings.h"
#include "ui/theme/theme.h"

namespace tb::ui {
namespace {

constexpr double kTickSpacing = 110;  // pixels, at least

/// The interval between the ruler's ticks: 1, 2 or 5 times a power of ten.
Nanoseconds tickStep(const TimeWindow& window) {
  for (Nanoseconds power = 1;; power *= 10) {
    for (const int factor : {1, 2, 5}) {
      if (static_cast<double>(power * factor) >= window.length / window.width * kTickSpacing ||
          power > 100'000'000'000'000'000)
        return power * factor;
    }
  }
}

/// Paints everything but the boxes: the background, the ruler and the track names.
class FramePainter {
 public:
  FramePainter(QPainter& painter, const Scene& scene)
      : painter_(painter), scene_(scene), width_(scene.size().width()) {}

  void paint(const std::vector<PlacedRow>& rows) {
    painter_.save();
    painter_.fillRect(QRect({}, scene_.size()), colors().surface);
    painter_.setFont(font_);
    paintRuler();
    for (const PlacedRow& placed : rows) {
      painter_.setClipRect(placed.clip);
      if (placed.row.kind == SectionRow::Kind::Group) {
        paintGroup(scene_.sections[placed.section].groups()[placed.row.item], placed.rect);
      } else if (placed.row.lane == 0) {
        paintName(placed);
      }
    }
    painter_.setClipping(false);
    for (std::size_t index = 0; index < scene_.sections.size(); ++index) paintPane(index);
    painter_.restore();
  }

 private:
  /// Draws elided text, and returns the x at which it ends.
  int write(const QString& text, const QRect& area, const QColor& color) {
    const QString shown = painter_.fontMetrics().elidedText(text, Qt::ElideRight, area.width());
    QRect used;
    painter_.setPen(color);
    painter_.drawText(area, Qt::AlignVCenter | Qt::TextSingleLine, shown, &used);
    return used.right();
  }

  void paintChevron(QPointF centre, bool folded) {
    const QPointF along = folded ? QPointF(1.75, 0) : QPointF(0, 1.75);
    const QPointF across = folded ? QPointF(0, 3.5) : QPointF(3.5, 0);
    const QPointF points[] = {centre - along - across, centre + along, centre - along + across};
    painter_.setRenderHint(QPainter::Antialiasing);
    painter_.setPen(QPen(colors().muted, 1.3, Qt::SolidLine, Qt::RoundCap, Qt::RoundJoin));
    painter_.drawPolyline(points, 3);
    painter_.setRenderHint(QPainter::Antialiasing, false);
  }

  /// Paints the ruler. Far from 0, ticks are offsets from a time shown in the corner, so that they stay short.
  void paintRuler() {
    const TimeWindow& window = scene_.window;
    const Nanoseconds step = tickStep(window);
    const Nanoseconds first = window.timeAt(window.left);
    const Nanoseconds last = window.timeAt(window.left + window.width);
    const Nanoseconds base = std::abs(first) / step > 10'000 ? first / step * step : 0;
    const auto exactly = [&](Nanoseconds time, Nanoseconds largest) {
      Scale scale = durationScale(static_cast<double>(largest));
      scale.decimals =
          std::max(0, static_cast<int>(std::ceil(std::log10(scale.divisor / static_cast<double>(step)) - 1e-9)));
      return qs(scale(static_cast<double>(time))).replace('-', "−");
    };
    if (base != 0) write(exactly(base, base) + " +", {16, 0, kGutterWidth - 20, kRulerHeight}, colors().muted);
    for (Nanoseconds time = first / step * step; time <= last; time += step) {
      const int x = static_cast<int>(scene_.xOf(time));
      if (x < kGutterWidth) continue;
      painter_.fillRect(x, 9, 1, scene_.size().height(), translucent(colors().line, 0.5));
      const QString text = exactly(time - base, std::max(std::abs(first - base), std::abs(last - base)));
      if (x + 5 + painter_.fontMetrics().horizontalAdvance(text) < width_)
        write(text, {x + 5, 0, 200, kRulerHeight}, colors().muted);
    }
    painter_.fillRect(0, kRulerHeight - 1, width_, 1, colors().line);
  }

  void paintGroup(const Section::Group& group, const QRect& rect) {
    if (rect.top() > kRulerHeight) painter_.fillRect(0, rect.top(), width_, 1, translucent(colors().line, 0.7));
    paintChevron({16, rect.center().y() + 1.5}, group.folded);
    painter_.setFont(strongFont_);
    const int end = write(group.name, rect.adjusted(28, 1, -16, 0), colors().text);
    painter_.setFont(font_);
    write(group.detail, rect.adjusted(end + 10, 1, -16, 0), colors().muted);
  }

  void paintName(const PlacedRow& placed) {
    const Section& section = scene_.sections[placed.section];
    const Section::Item& item = section.items()[placed.row.item];
    QRect area(40, placed.rect.top(), kGutterWidth - 64, placed.rect.height() - 1);
    if (item.canFold()) paintChevron({29, area.center().y() + 1.0}, item.folded);
    if (item.counter != nullptr) {
      area.adjust(0, 0, 16, -area.height() / 2);
      write("peak " + describeValue(*item.counter, item.counter->peak), area.translated(0, area.height() - 2),
            colors().muted);
    }
    const bool isWork = item.track != nullptr && item.track->kind == SliceKind::Kernel;
    write(item.name, area, isWork ? colors().text : colors().muted);
  }

  void paintPane(std::size_t index) {
    const Pane& pane = scene_.panes()[index];
    if (!pane.pinned.isEmpty()) painter_.fillRect(0, pane.pinned.bottom(), width_, 1, colors().faint);
    if (pane.heading.isEmpty()) return;
    const ShownTrace& shown = scene_.sections[index].shown;
    painter_.fillRect(pane.heading, colors().window);
    painter_.fillRect(0, pane.heading.top() - 1, width_, 1, colors().line);
    painter_.setFont(scaledFont(0.95, QFont::DemiBold));
    const int end = write(qs(shown.title), pane.heading.adjusted(12, 0, -width_ / 2, 0),
                          index == 0 ? colors().text : colors().accent);
    painter_.setFont(font_);
    QStringList notes;
    if (index == 0) notes << "baseline";
    if (shown.step) {
      const Step& step = shown.trace->steps[*shown.step];
      notes << qs(step.name + ", " + formatDuration(static_cast<double>(step.onGpu.length())) + " while traced");
    }
    write(notes.join(" · "), pane.heading.adjusted(end + 12, 0, 0, 0), colors().muted);
  }

  QPainter& painter_;
  const Scene& scene_;
  int width_;
  QFont font_ = timelineFont();
  QFont strongFont_ = scaledFont(0.85, QFont::DemiBold);
};

}  // namespace

void paintTracks(QImage& image, const Scene& scene, BoxRaster& raster) {
  const std::vector<PlacedRow> rows = scene.visibleRows();
  {
    QPainter painter(&image);
    FramePainter(painter, scene).paint(rows);
  }
  const double ratio = image.devicePixelRatio();
  const BoxRaster::Pixels pixels{reinterpret_cast<QRgb*>(image.bits()), image.bytesPerLine() / 4, image.width(),
                                 image.height()};
  const auto bandOf = [ratio](const PlacedRow& placed) {
    const auto device = [ratio](int y) { return static_cast<int>(std::lround(y * ratio)); };
    return BoxRaster::Band{device(placed.rect.bottom()), device(std::max(placed.clip.top(), placed.rect.top())),
                           device(placed.clip.bottom() + 1)};
  };
  const BoxColors colors;
  std::vector<std::vector<Box>> boxes(rows.size());
  inParallel(rows.size(), [&](std::size_t index) {
    boxes[index] = boxesOf(scene, rows[index], colors, ratio);
    BoxRaster::fill(pixels, bandOf(rows[index]), boxes[index]);
  });
  for (std::size_t index = 0; index < rows.size(); ++index)
    raster.label(pixels, bandOf(rows[index]), boxes[index], scene.sections[rows[index].section].trace(),
                 rows[index].section, ratio);
}

void paintTracks(QPainter& painter, const Scene& scene) {
  std::vector<PlacedRow> rows = scene.visibleRows();
  // Qt's SVG has no clipping.
  std::erase_if(rows, [](const PlacedRow& placed) { return !placed.clip.contains(placed.rect); });
  FramePainter(painter, scene).paint(rows);
  const BoxColors colors;
  painter.setFont(timelineFont());
  painter.setPen(QColor(kSliceLabel));
  for (const PlacedRow& placed : rows) {
    for (const Box& box : boxesOf(scene, placed, colors, 1)) {
      const QRect rect(box.left, placed.rect.bottom() - box.height, box.right - box.left, box.height);
      painter.fillRect(rect, QColor(box.color));
      if (box.label == Box::kUnlabelled) continue;
      const QString label = labelOf(scene.sections[placed.section].trace(), box.label);
      painter.drawText(rect.adjusted(4, 0, 0, 0), Qt::AlignVCenter | Qt::TextSingleLine,
                       painter.fontMetrics().elidedText(label, Qt::ElideRight, rect.width() - 6));
    }
  }
}

}  // namespace tb::ui
