#include "ui/pages/kernels/table_view.h"

#include <QClipboard>
#include <QGuiApplication>
#include <QHeaderView>
#include <QKeyEvent>
#include <QPainter>

#include "ui/base/strings.h"
#include "ui/theme/theme.h"
#include "ui/widgets/cell_delegate.h"

namespace tb::ui {

TableView::TableView() : model_(new TableModel(this)) {
  setObjectName("Totals");
  setAccessibleName("Table");
  QTableView::setModel(model_);
  setItemDelegate(new CellDelegate(this));
  setShowGrid(false);
  setWordWrap(false);
  setTabKeyNavigation(false);
  setSelectionBehavior(SelectRows);
  setHorizontalScrollMode(ScrollPerPixel);
  verticalHeader()->hide();
  verticalHeader()->setSectionResizeMode(QHeaderView::Fixed);
  verticalHeader()->setDefaultSectionSize(fontMetrics().height() * 8 / 5 - 2);
  horizontalHeader()->setHighlightSections(false);
  horizontalHeader()->setSortIndicator(-1, Qt::DescendingOrder);
  horizontalHeader()->setSortIndicatorClearable(true);
  setSortingEnabled(true);
  connect(model_, &QAbstractItemModel::modelReset, this, &TableView::fitColumns);
  connect(model_, &QAbstractItemModel::dataChanged, this, [this] {  // other rows now stand in the same places
    selectionModel()->clear();
    fitColumns();
  });
}

void TableView::setTable(std::function<Table()> make) {
  model_->setTable(std::move(make));
  horizontalHeader()->setSortIndicator(-1, Qt::DescendingOrder);
}

/// Sizes the columns from the first rows and the last only, so that a million rows take no longer.
void TableView::fitColumns() {
  constexpr int kRowsMeasured = 40;
  constexpr int kPadding = 22;
  constexpr int kNarrowestName = 200;
  constexpr int kRoomyName = 320;
  const QFontMetrics metrics(scaledFont(1, QFont::DemiBold));
  const int columns = model_->columnCount();
  const int rows = model_->rowCount();
  int others = 0;
  for (int column = columns - 1; column >= 0; --column) {
    int width = 0;
    for (int sample = 0; sample < std::min(rows, kRowsMeasured); ++sample) {
      const int row = sample + 1 == kRowsMeasured ? rows - 1 : sample;
      width = std::max(width, metrics.horizontalAdvance(model_->index(row, column).data().toString()));
    }
    const TableColumn& kind = model_->columnAt(column);
    if (kind.unit == TableColumn::Unit::Class) width += 18;
    if (kind.unit == TableColumn::Unit::OptionalText)
      width = std::min(width, viewport()->width() / 4);  // shapes can be long
    if (column + 1 == columns && kind.unit >= TableColumn::Unit::Change) width += viewport()->width() > 1000 ? 140 : 70;
    width = std::max(width, fontMetrics().horizontalAdvance(qs(kind.heading)) + 4) + kPadding;
    // Figures stay near short names, and long names take all that is left.
    if (column == 0)
      width = std::max(std::min(viewport()->width() - others, std::max(width * 3 / 2, kRoomyName)),
                       std::min(width, kNarrowestName));
    setColumnWidth(column, width);
    others += width;
  }
  if (columns > 1 && model_->columnAt(columns - 1).unit >= TableColumn::Unit::Change)
    setColumnWidth(columns - 1, columnWidth(columns - 1) + std::max(0, viewport()->width() - others));
}

void TableView::copyRows() {
  QModelIndexList rows = selectionModel()->selectedRows();
  std::sort(rows.begin(), rows.end());
  QGuiApplication::clipboard()->setText(qs(toCsv(model_->exported(rows), '\t')));
}

void TableView::keyPressEvent(QKeyEvent* event) {
  if (event->matches(QKeySequence::Copy)) {
    copyRows();
  } else {
    QTableView::keyPressEvent(event);
  }
}

void TableView::resizeEvent(QResizeEvent* event) {
  QTableView::resizeEvent(event);
  fitColumns();
}

void TableView::paintEvent(QPaintEvent* event) {
  QTableView::paintEvent(event);
  if (model_->rowCount() > 0 || model_->columnCount() == 0) return;
  QPainter painter(viewport());
  painter.setPen(colors().muted);
  painter.drawText(viewport()->rect().adjusted(0, 32, 0, 0), Qt::AlignHCenter, "Nothing here matches.");
}

}  // namespace tb::ui
