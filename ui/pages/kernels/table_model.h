#pragma once

#include <QAbstractTableModel>

#include "core/tables/table.h"
#include "ui/state/background_task.h"

namespace tb::ui {

/// A Qt model of a Table. It builds, filters and sorts on another thread, so a million rows do not block.
class TableModel : public QAbstractTableModel {
 public:
  using QAbstractTableModel::QAbstractTableModel;

  /// Replaces the table with the result of `make`, which is called on another thread.
  void setTable(std::function<Table()> make);
  void clear();
  /// Keeps only the rows that contain `text` in a text cell, ignoring case.
  void setFilter(const QString& text);
  /// Sorts by a column; -1 restores the table's own order.
  void sort(int column, Qt::SortOrder order) override;

  bool isBusy() const { return job_.isRunning(); }
  /// Whether every row is shown, in the table's own order.
  bool isWhole() const {
    return content_ && order_.size() == content_->table.rows.size() && std::ranges::is_sorted(order_);
  }
  const TableRow& at(int row) const;
  const TableColumn& columnAt(int column) const {
    return content_->table.columns[content_->columns[static_cast<std::size_t>(column)]];
  }
  /// The rows as they are shown, or only those given, with every column.
  Table exported(const QModelIndexList& rows = {}) const;

  int rowCount(const QModelIndex& parent = {}) const override;
  int columnCount(const QModelIndex& parent = {}) const override;
  QVariant data(const QModelIndex& index, int role) const override;
  QVariant headerData(int section, Qt::Orientation orientation, int role) const override;

 private:
  struct Content {
    explicit Content(Table made);

    Table table;
    CellFormat format;
    std::vector<std::size_t> columns;  // those that are shown
    std::vector<double> largest;       // each column's largest magnitude
  };

  void arrange();
  bool isTotals(int row) const { return static_cast<std::size_t>(row) == order_.size(); }

  std::function<Table()> make_;  // until its table has arrived
  std::shared_ptr<const Content> content_;
  std::vector<std::uint32_t> order_;
  QString filter_;
  int sortColumn_ = -1;
  Qt::SortOrder sortOrder_ = Qt::DescendingOrder;
  BackgroundTask job_;
};

}  // namespace tb::ui
