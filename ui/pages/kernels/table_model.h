#pragma once

#include <QAbstractTableModel>

#include "core/analysis/table.h"
#include "ui/state/job.h"

namespace tb::ui {

/// Shows a TraceTable. Making, filtering and sorting it happen on another thread, so a million rows freeze nothing.
class TableModel : public QAbstractTableModel {
 public:
  using QAbstractTableModel::QAbstractTableModel;

  /// `make` is called on another thread. The rows come in their own order.
  void setTable(std::function<TraceTable()> make);
  void clear();
  /// Keeps the rows with this in any of their texts, in any case.
  void setFilter(const QString& text);
  /// -1 restores the table's own order.
  void sort(int column, Qt::SortOrder order) override;

  bool isBusy() const { return job_.isRunning(); }
  const TableRow& at(int row) const;
  const TableColumn& columnAt(int column) const {
    return content_->table.columns[content_->columns[static_cast<std::size_t>(column)]];
  }
  /// The rows as they are shown, or only those given, with every column.
  TraceTable exported(const QModelIndexList& rows = {}) const;

  int rowCount(const QModelIndex& parent = {}) const override;
  int columnCount(const QModelIndex& parent = {}) const override;
  QVariant data(const QModelIndex& index, int role) const override;
  QVariant headerData(int section, Qt::Orientation orientation, int role) const override;

 private:
  struct Content {
    explicit Content(TraceTable made);

    TraceTable table;
    CellFormat format;
    std::vector<std::size_t> columns;  // those that are shown
    std::vector<double> largest;       // by column, in size
  };

  void arrange();
  bool isTotals(int row) const { return static_cast<std::size_t>(row) == order_.size(); }

  std::function<TraceTable()> make_;  // until its table has arrived
  std::shared_ptr<const Content> content_;
  std::vector<std::uint32_t> order_;
  QString filter_;
  int sortColumn_ = -1;
  Qt::SortOrder sortOrder_ = Qt::DescendingOrder;
  Job job_;
};

}  // namespace tb::ui
