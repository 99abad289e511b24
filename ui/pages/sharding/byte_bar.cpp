#include "ui/pages/sharding/byte_bar.h"

#include <QPainter>
#include <QPainterPath>

#include "core/base/units.h"
#include "ui/base/strings.h"
#include "ui/theme/theme.h"

namespace tb::ui {
namespace {

constexpr int kBarHeight = 18;

QString amountOf(const sharding::Part& part) {
  return qs(part.bytes ? formatBytes(*part.bytes) : std::string(kNotMeasured));
}

}  // namespace

ByteBar::ByteBar(const QString& title, Palette palette) : title_(title), palette_(std::move(palette)) {
  setAccessibleName(title);
  setMinimumWidth(fontMetrics().height() * 14);
}

void ByteBar::display(std::vector<sharding::Part> parts, double capacity, const QString& summary) {
  parts_ = std::move(parts);
  capacity_ = capacity;
  summary_ = summary;
  QStringList spoken;
  for (const sharding::Part& part : parts_) {
    if (part.bytes != 0) spoken << qs(part.name) + " " + amountOf(part) + (part.estimated ? ", estimated" : "");
  }
  setAccessibleDescription(spoken.join("; "));
  setToolTip(plainTip(summary + '\n' + spoken.join('\n')));  // a narrow bar cuts the summary
  fitHeight();
  update();
}

int ByteBar::legendColumns() const {
  return width() >= fontMetrics().height() * 20 ? 2 : 1;
}

void ByteBar::fitHeight() {
  const auto listed = std::ranges::count_if(parts_, [](const sharding::Part& part) { return part.bytes != 0; });
  const int rows = (static_cast<int>(listed) + legendColumns() - 1) / legendColumns();
  setFixedHeight(fontMetrics().height() * (1 + rows) + kBarHeight + 12);
}

void ByteBar::resizeEvent(QResizeEvent* /*event*/) {
  fitHeight();
}

void ByteBar::fill(QPainter& painter, const QRectF& box, std::size_t part) const {
  const QColor color = palette_(part);
  painter.fillRect(box, colors().surface);
  painter.fillRect(box, parts_[part].estimated ? translucent(color, 0.3 * color.alphaF()) : color);
  if (!parts_[part].estimated) return;
  painter.save();
  painter.setClipRect(box, Qt::IntersectClip);
  painter.setPen(QPen(color, 1.5));
  for (int x = static_cast<int>(box.left() - box.height()); x < box.right(); x += 5)
    painter.drawLine(QPointF(x, box.bottom()), QPointF(x + box.height(), box.top()));
  painter.restore();
}

void ByteBar::paintBar(QPainter& painter, const QRectF& track) const {
  double total = 0;
  for (const sharding::Part& part : parts_) total += part.bytes.value_or(0);
  const double scale = track.width() / std::max({total, capacity_, 1.0});
  QPainterPath outline;
  outline.addRoundedRect(track, 4, 4);
  painter.save();
  painter.fillPath(outline, translucent(colors().line, 0.45));
  painter.setClipPath(outline);
  double x = track.left();
  for (std::size_t part = 0; part < parts_.size(); ++part) {
    const double right = x + parts_[part].bytes.value_or(0) * scale;
    const double length = std::round(right) - std::round(x);
    if (length > 0)
      fill(painter, QRectF(std::round(x), track.top(), length - (length > 2 ? 1 : 0), track.height()), part);
    x = right;
  }
  painter.restore();
  if (capacity_ > 0) {
    painter.fillRect(QRectF(std::round(capacity_ * scale) - 1, track.top() - 3, 2, track.height() + 6),
                     total > capacity_ ? colors().error : colors().text);
  }
}

void ByteBar::paintEvent(QPaintEvent* /*event*/) {
  QPainter painter(this);
  painter.setRenderHint(QPainter::Antialiasing);
  const int line = fontMetrics().height();
  QFont heading = scaledFont(0.82, QFont::DemiBold);
  heading.setLetterSpacing(QFont::PercentageSpacing, 106);
  painter.setFont(heading);
  painter.setPen(colors().muted);
  painter.drawText(QRect(0, 0, width(), line), Qt::AlignVCenter, title_.toUpper());
  const int room = width() - painter.fontMetrics().horizontalAdvance(title_.toUpper()) - 12;
  painter.setFont(scaledFont(0.9));
  painter.drawText(QRect(0, 0, width(), line), Qt::AlignVCenter | Qt::AlignRight,
                   painter.fontMetrics().elidedText(summary_, Qt::ElideRight, room));
  paintBar(painter, QRectF(0, line + 5, width() - 1, kBarHeight));

  constexpr int kGutter = 20;
  const int columns = legendColumns();
  const int column = (width() + kGutter) / columns;
  int place = 0;
  for (std::size_t part = 0; part < parts_.size(); ++part) {
    if (parts_[part].bytes == 0) continue;
    const QRect cell(place % columns * column, line * (1 + place / columns) + kBarHeight + 12, column - kGutter, line);
    ++place;
    fill(painter, QRectF(cell.left(), cell.center().y() - 4, 10, 10), part);
    const QString amount = amountOf(parts_[part]);
    const QRect name = cell.adjusted(15, 0, -painter.fontMetrics().horizontalAdvance(amount) - 6, 0);
    painter.setPen(colors().muted);
    painter.drawText(name, Qt::AlignVCenter,
                     painter.fontMetrics().elidedText(qs(parts_[part].name), Qt::ElideRight, name.width()));
    painter.setPen(colors().text);
    painter.drawText(cell, Qt::AlignVCenter | Qt::AlignRight, amount);
  }
}

}  // namespace tb::ui
