#include "ui/pages/kernels/totals_model.h"

#include <array>

#include "core/base/text.h"
#include "ui/theme/theme.h"
#include "ui/widgets/cell_delegate.h"
#include "ui/widgets/strings.h"

namespace tb::ui {
namespace {

/// One unit for a column whose rows differ by orders of magnitude.
Scale columnScale(double nanoseconds) {
  Scale scale = durationScale(nanoseconds);
  if (scale.divisor > 1e6) scale = durationScale(1e6);
  scale.decimals = scale.divisor >= 1e6 ? 3 : scale.divisor > 1 ? 1 : 0;
  return scale;
}

}  // namespace

void TotalsModel::setTotals(std::vector<Total> totals) {
  beginResetModel();
  totals_ = std::move(totals);
  Nanoseconds allSelf = 0;
  for (const Total& total : totals_) allSelf += total.self;
  allSelf_ = static_cast<double>(std::max<Nanoseconds>(1, allSelf));
  sumScale_ = columnScale(totals_.empty() ? 0 : static_cast<double>(totals_.front().self));
  medianScale_ = columnScale(1000);
  endResetModel();
}

double TotalsModel::figure(const Total& total, int column) const {
  switch (column) {
    case kCalls: return static_cast<double>(total.count);
    case kTotal: return static_cast<double>(total.total);
    case kSelf: return static_cast<double>(total.self);
    case kMedian: return static_cast<double>(total.median);
    default: return static_cast<double>(total.self) / allSelf_;
  }
}

QString TotalsModel::text(const Total& total, int column) const {
  switch (column) {
    case kName: return qs(total.shortName);
    case kClass: return qs(nameOf(total.work));
    case kCalls: return qs(formatExactCount(total.count));
    case kMedian: return qs(medianScale_(figure(total, column)));
    case kShare: return QString::number(figure(total, column) * 100, 'f', 1) + "%";
    default: return qs(sumScale_(figure(total, column)));
  }
}

QVariant TotalsModel::data(const QModelIndex& index, int role) const {
  if (!index.isValid()) return {};
  const Total& total = at(index.row());
  const int column = index.column();
  if (role == Qt::DisplayRole) return text(total, column);
  if (role == Qt::TextAlignmentRole) return column >= kCalls ? Qt::AlignRight : Qt::AlignLeft;
  if (role == Qt::ToolTipRole && column == kName) return plainTip(qs(elided(total.name, 600)));
  if (role == kSortRole) return column >= kCalls ? QVariant(figure(total, column)) : QVariant(text(total, column));
  if (role == kToneRole && column == kClass) return static_cast<int>(Tone::Muted);
  if (role == kSwatchRole && (column == kClass || column == kShare)) return static_cast<int>(total.work);
  if (role == kShareRole && column == kShare) return figure(total, column);
  return {};
}

QVariant TotalsModel::headerData(int section, Qt::Orientation orientation, int role) const {
  constexpr std::array kHeadings{"Name", "Class", "Calls", "Total", "Self", "Median", "Share"};
  if (orientation != Qt::Horizontal || section < 0 || section >= kColumnCount) return {};
  if (role == Qt::DisplayRole) return kHeadings.at(static_cast<std::size_t>(section));
  if (role == Qt::TextAlignmentRole)
    return ((section >= kCalls && section != kShare ? Qt::AlignRight : Qt::AlignLeft) | Qt::AlignVCenter).toInt();
  if (role == Qt::InitialSortOrderRole) return section >= kCalls ? Qt::DescendingOrder : Qt::AscendingOrder;
  return {};
}

}  // namespace tb::ui
