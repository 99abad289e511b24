#include "ui/widgets/cell_delegate.h"

#include <QPainter>

#include "ui/theme/theme.h"

namespace tb::ui {
namespace {

constexpr int kPadding = 8;

QColor toneOf(const QModelIndex& index, int role, Tone fallback) {
  const QVariant tone = index.data(role);
  return colors()[tone.isValid() ? static_cast<Tone>(tone.toInt()) : fallback];
}

void drawLine(QPainter& painter, const QRect& area, int alignment, const QString& text, const QColor& color) {
  painter.setPen(color);
  painter.drawText(area, alignment | Qt::TextSingleLine,
                   painter.fontMetrics().elidedText(text, Qt::ElideRight, area.width()));
}

/// Draws the share bar or the swatch, and takes its room out of `area`.
void drawGraphic(QPainter& painter, QRect& area, const QModelIndex& index) {
  const QVariant swatch = index.data(kSwatchRole);
  const QColor color =
      swatch.isValid() ? colorOf(static_cast<WorkClass>(swatch.toInt())) : translucent(colors().accent, 0.55);
  painter.setPen(Qt::NoPen);
  if (const QVariant share = index.data(kShareRole); share.isValid()) {
    const int textWidth = painter.fontMetrics().horizontalAdvance("100.0%");
    QRectF bar(area.left() + textWidth + kPadding, area.center().y() - 3, area.width() - textWidth - kPadding, 8);
    painter.setBrush(translucent(colors().line, 0.45));
    painter.drawRoundedRect(bar, 2, 2);
    bar.setWidth(bar.width() * std::clamp(share.toDouble(), 0.0, 1.0));
    painter.setBrush(color);
    painter.drawRoundedRect(bar, 2, 2);
    area.setWidth(textWidth);
  } else if (const QVariant change = index.data(kChangeRole); change.isValid()) {
    const int textWidth = painter.fontMetrics().horizontalAdvance("+0000.00 ms");
    const double half = (area.width() - textWidth - kPadding) / 2.0;
    const QRectF zero(std::round(area.right() - half), area.top(), 1, area.height());
    painter.fillRect(zero, colors().line);
    painter.setBrush(translucent(toneOf(index, kToneRole, Tone::Muted), 0.7));
    painter.drawRect(
        QRectF(zero.left(), area.center().y() - 3, half * std::clamp(change.toDouble(), -1.0, 1.0), 8).normalized());
    area.setWidth(textWidth);
  } else if (swatch.isValid()) {
    painter.setBrush(color);
    painter.drawRoundedRect(QRect(area.left(), area.center().y() - 4, 10, 10), 2, 2);
    area.adjust(10 + kPadding, 0, 0, 0);
  }
}

}  // namespace

void CellDelegate::paint(QPainter* painter, const QStyleOptionViewItem& option, const QModelIndex& index) const {
  painter->save();
  if (option.state.testFlag(QStyle::State_Selected)) painter->fillRect(option.rect, colors().selection);
  if (option.state.testFlags(QStyle::State_HasFocus | QStyle::State_KeyboardFocusChange)) {
    painter->setPen(colors().accent);
    painter->drawRect(option.rect.adjusted(0, 0, -1, -1));
  }
  painter->setRenderHint(QPainter::Antialiasing);
  const QVariant font = index.data(Qt::FontRole);
  painter->setFont(font.isValid() ? font.value<QFont>() : option.font);
  QRect area = option.rect.adjusted(kPadding, 0, -kPadding, 0);
  drawGraphic(*painter, area, index);

  const int side = (index.data(Qt::TextAlignmentRole).toInt() & Qt::AlignRight) != 0 ? Qt::AlignRight : Qt::AlignLeft;
  const QString second = index.data(kSecondLineRole).toString();
  const int divide = area.center().y() + 2;
  if (!second.isEmpty()) area.setBottom(divide);
  drawLine(*painter, area, side | (second.isEmpty() ? Qt::AlignVCenter : Qt::AlignBottom), index.data().toString(),
           toneOf(index, kToneRole, Tone::Text));
  if (!second.isEmpty()) {
    painter->setFont(scaledFont(0.87));
    drawLine(*painter, area.translated(0, area.height()), side | Qt::AlignTop, second,
             toneOf(index, kSecondToneRole, Tone::Muted));
  }
  painter->restore();
}

QSize CellDelegate::sizeHint(const QStyleOptionViewItem& option, const QModelIndex& index) const {
  const int first = option.fontMetrics.horizontalAdvance(index.data().toString());
  const int second = QFontMetrics(scaledFont(0.87)).horizontalAdvance(index.data(kSecondLineRole).toString());
  return {std::max(first, second) + 3 * kPadding, option.fontMetrics.height() * 8 / 5 - 2};
}

}  // namespace tb::ui
