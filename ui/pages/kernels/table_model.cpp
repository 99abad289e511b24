#include "ui/pages/kernels/table_model.h"

#include <algorithm>
#include <cmath>

#include "core/base/text.h"
#include "core/trace/analysis/names.h"
#include "ui/base/strings.h"
#include "ui/theme/theme.h"
#include "ui/widgets/cell_delegate.h"

namespace tb::ui {
namespace {

using Unit = TableColumn::Unit;

std::vector<std::uint32_t> orderOf(const Table& table, const QString& filter, std::optional<std::size_t> column,
                                   Qt::SortOrder direction) {
  std::vector<std::uint32_t> order;
  const auto matches = [&](const TableCell& cell) {
    return !cell.text.empty() && qs(cell.text).contains(filter, Qt::CaseInsensitive);
  };
  for (std::uint32_t row = 0; row < table.rows.size(); ++row) {
    if (filter.isEmpty() || std::ranges::any_of(table.rows[row].cells, matches)) order.push_back(row);
  }
  if (!column) return order;
  std::ranges::stable_sort(order, [&](std::uint32_t first, std::uint32_t second) {
    const TableCell& a = table.rows[direction == Qt::AscendingOrder ? first : second].cells[*column];
    const TableCell& b = table.rows[direction == Qt::AscendingOrder ? second : first].cells[*column];
    return std::tie(a.number, a.text) < std::tie(b.number, b.text);
  });
  return order;
}

}  // namespace

TableModel::Content::Content(Table made) : table(std::move(made)), format(table), largest(table.columns.size()) {
  for (std::size_t column = 0; column < table.columns.size(); ++column) {
    if (table.columns[column].isShown()) columns.push_back(column);
    for (const TableRow& row : table.rows)
      largest[column] = std::max(largest[column], std::abs(row.cells[column].number.value_or(0)));
  }
}

void TableModel::setTable(std::function<Table()> make) {
  make_ = std::move(make);
  sortColumn_ = -1;
  arrange();
}

void TableModel::clear() {
  job_.abandon();
  beginResetModel();
  make_ = {};
  content_.reset();
  order_.clear();
  endResetModel();
}

void TableModel::setFilter(const QString& text) {
  filter_ = text;
  arrange();
}

void TableModel::sort(int column, Qt::SortOrder order) {
  if (column == -1 && sortColumn_ == -1) return;
  sortColumn_ = column;
  sortOrder_ = order;
  arrange();
}

void TableModel::arrange() {
  if (!make_ && !content_) return;
  job_.start(
      [this, make = make_, held = content_, filter = filter_, shown = static_cast<std::size_t>(sortColumn_),
       direction = sortOrder_](const std::stop_token&, const BackgroundTask::Post& post) {
        const auto content = make ? std::make_shared<const Content>(make()) : held;
        const auto column = shown < content->columns.size() ? std::optional(content->columns[shown]) : std::nullopt;
        post([this, content, order = orderOf(content->table, filter, column, direction)]() mutable {
          if (content == content_ && order.size() == order_.size()) {  // a reset would have the view lay out each row
            order_ = std::move(order);
            if (!order_.empty()) emit dataChanged(index(0, 0), index(rowCount() - 1, columnCount() - 1));
            return;
          }
          beginResetModel();
          make_ = {};
          content_ = content;
          order_ = std::move(order);
          endResetModel();
        });
      },
      [](const Error*) {});
}

const TableRow& TableModel::at(int row) const {
  return isTotals(row) ? *content_->table.totals : content_->table.rows[order_[static_cast<std::size_t>(row)]];
}

Table TableModel::exported(const QModelIndexList& rows) const {
  Table table;
  if (!content_) return table;
  table.columns = content_->table.columns;
  for (const QModelIndex& index : rows) table.rows.push_back(at(index.row()));
  for (std::size_t row = 0; rows.isEmpty() && row < order_.size(); ++row)
    table.rows.push_back(content_->table.rows[order_[row]]);
  return table;
}

int TableModel::rowCount(const QModelIndex& parent) const {
  if (parent.isValid() || !content_) return 0;
  return static_cast<int>(order_.size()) +
         (content_->table.totals && order_.size() == content_->table.rows.size() ? 1 : 0);
}

int TableModel::columnCount(const QModelIndex& parent) const {
  return parent.isValid() || !content_ ? 0 : static_cast<int>(content_->columns.size());
}

QVariant TableModel::data(const QModelIndex& index, int role) const {
  if (!index.isValid()) return {};
  const TableRow& row = at(index.row());
  const std::size_t column = content_->columns[static_cast<std::size_t>(index.column())];
  const TableColumn& kind = content_->table.columns[column];
  const std::optional<double>& number = row.cells[column].number;
  const bool hasBar = index.column() + 1 == columnCount() && number;
  switch (role) {
    case Qt::DisplayRole: return qs(printable(elided(content_->format(row, column), 300)));
    case Qt::TextAlignmentRole: return kind.isNumeric() ? Qt::AlignRight : Qt::AlignLeft;
    case Qt::ToolTipRole:
      if (index.column() > 0 && kind.unit != Unit::OptionalText) return {};
      return plainTip(qs(elided(row.cells[index.column() == 0 ? 0 : column].text, 600)));
    case Qt::FontRole: return isTotals(index.row()) ? scaledFont(1, QFont::DemiBold) : QVariant();
    case kSwatchRole:
      return row.work && (kind.unit == Unit::Class || (hasBar && kind.unit == Unit::Share))
                 ? static_cast<int>(*row.work)
                 : QVariant();
    case kShareRole: return hasBar && kind.unit == Unit::Share ? *number : QVariant();
    case kChangeRole:
      return hasBar && kind.unit == Unit::Change ? *number / std::max(1.0, content_->largest[column]) : QVariant();
    case kToneRole:
      if (kind.unit == Unit::Change && number != 0.0)
        return static_cast<int>(number < 0.0 ? Tone::Better : Tone::Error);
      return static_cast<int>(index.column() > 0 && number.value_or(0) == 0 ? Tone::Muted : Tone::Text);
    default: return {};
  }
}

QVariant TableModel::headerData(int section, Qt::Orientation orientation, int role) const {
  if (orientation != Qt::Horizontal || section < 0 || section >= columnCount()) return {};
  const TableColumn& column = columnAt(section);
  const bool hasBar = section + 1 == columnCount() && (column.unit == Unit::Share || column.unit == Unit::Change);
  if (role == Qt::DisplayRole) return qs(column.heading);
  if (role == Qt::TextAlignmentRole)
    return ((column.isNumeric() && !hasBar ? Qt::AlignRight : Qt::AlignLeft) | Qt::AlignVCenter).toInt();
  if (role == Qt::InitialSortOrderRole) return column.isNumeric() ? Qt::DescendingOrder : Qt::AscendingOrder;
  return {};
}

}  // namespace tb::ui
