#pragma once

#include <QAbstractTableModel>

#include "core/analysis/totals.h"
#include "core/base/units.h"

namespace tb::ui {

class TotalsModel : public QAbstractTableModel {
 public:
  enum Column { kName, kClass, kCalls, kTotal, kSelf, kMedian, kShare, kColumnCount };

  using QAbstractTableModel::QAbstractTableModel;

  void setTotals(std::vector<Total> totals);
  const Total& at(int row) const { return totals_[static_cast<std::size_t>(row)]; }

  int rowCount(const QModelIndex& parent) const override {
    return parent.isValid() ? 0 : static_cast<int>(totals_.size());
  }
  int columnCount(const QModelIndex& parent) const override { return parent.isValid() ? 0 : kColumnCount; }
  QVariant data(const QModelIndex& index, int role) const override;
  QVariant headerData(int section, Qt::Orientation orientation, int role) const override;

 private:
  double figure(const Total& total, int column) const;
  QString text(const Total& total, int column) const;

  std::vector<Total> totals_;
  double allSelf_ = 1;
  Scale sumScale_;
  Scale medianScale_;
};

}  // namespace tb::ui
