#pragma once

#include <QStyledItemDelegate>

namespace tb::ui {

enum CellRole {
  kToneRole = Qt::UserRole,  // a Tone, as an int
  kSecondLineRole,           // smaller text under the first
  kSecondToneRole,
  kShareRole,   // from 0 to 1: draws a bar beside the text
  kSwatchRole,  // a WorkClass, as an int: colours the bar, or else a square before the text
  kSortRole,
  kChangeRole,  // from -1 to 1: draws a bar to either side of zero, in the text's colour
};

/// Paints every table's cells in one style, in the current theme's colours.
class CellDelegate : public QStyledItemDelegate {
 public:
  using QStyledItemDelegate::QStyledItemDelegate;

  void paint(QPainter* painter, const QStyleOptionViewItem& option, const QModelIndex& index) const override;
  QSize sizeHint(const QStyleOptionViewItem& option, const QModelIndex& index) const override;
};

}  // namespace tb::ui
