#include "ui/pages/kernels/kernels_page.h"

#include <QHeaderView>
#include <QLineEdit>
#include <QSortFilterProxyModel>
#include <QTreeView>

#include "ui/pages/kernels/totals_model.h"
#include "ui/pages/timeline/trace_frame.h"
#include "ui/widgets/cell_delegate.h"
#include "ui/widgets/parts.h"
#include "ui/widgets/segments.h"

namespace tb::ui {

KernelsPage::KernelsPage(Workspace& workspace)
    : workspace_(workspace),
      kind_(new Segments("Rows", {"GPU kernels", "Operators"})),
      rangeChip_(makeButton({})),
      caption_(makeLabel({}, Tone::Muted)),
      model_(new TotalsModel(this)),
      sorted_(new QSortFilterProxyModel(this)),
      table_(new QTreeView) {
  setUpTable();
  auto* content = new QWidget;
  QVBoxLayout* column = makeColumn(content, {16, 10, 16, 0}, 6);
  column->addLayout(makeToolBar());
  column->addWidget(table_, 1);
  makeColumn(this)->addWidget(new TraceFrame(workspace, content));
  connect(&workspace.traces, &TraceState::changed, this, &KernelsPage::takeTraces);
  connect(&workspace.traces, &TraceState::rangeChanged, this, &KernelsPage::compute);
  connect(kind_, &Segments::chosen, this, &KernelsPage::compute);
}

QLayout* KernelsPage::makeToolBar() {
  QLineEdit* filter = makeLineEdit("Filter by name", "Filter by name…");
  filter->setFixedWidth(220);
  connect(filter, &QLineEdit::textChanged, sorted_, &QSortFilterProxyModel::setFilterFixedString);
  rangeChip_->setIcon(icon("close"));
  connect(rangeChip_, &QPushButton::clicked, this, [this] { workspace_.traces.selectRange({}); });
  caption_->setAlignment(Qt::AlignRight | Qt::AlignVCenter);
  caption_->setSizePolicy(QSizePolicy::Ignored, QSizePolicy::Preferred);
  QHBoxLayout* row = makeRow(nullptr);
  row->addWidget(kind_);
  row->addWidget(filter);
  row->addWidget(rangeChip_);
  row->addWidget(caption_, 1);
  return row;
}

void KernelsPage::setUpTable() {
  sorted_->setSourceModel(model_);
  sorted_->setSortRole(kSortRole);
  sorted_->setFilterCaseSensitivity(Qt::CaseInsensitive);
  table_->setObjectName("Totals");
  table_->setAccessibleName("Kernels and operators");
  table_->setModel(sorted_);
  table_->setItemDelegate(new CellDelegate(table_));
  table_->setRootIsDecorated(false);
  table_->setUniformRowHeights(true);
  table_->setSortingEnabled(true);
  table_->sortByColumn(TotalsModel::kShare, Qt::DescendingOrder);
  QHeaderView& header = *table_->header();
  header.setStretchLastSection(false);
  header.setSectionResizeMode(QHeaderView::ResizeToContents);
  header.setSectionResizeMode(TotalsModel::kName, QHeaderView::Stretch);
  for (const auto& [column, width] : {std::pair(TotalsModel::kClass, 120), std::pair(TotalsModel::kShare, 190)}) {
    header.setSectionResizeMode(column, QHeaderView::Fixed);
    header.resizeSection(column, width);
  }
  connect(table_->selectionModel(), &QItemSelectionModel::currentRowChanged, this, &KernelsPage::selectLongest);
  connect(table_, &QTreeView::activated, this, [this](const QModelIndex& index) {
    selectLongest(index);
    emit workspace_.pageWanted(Page::Timeline);
    emit workspace_.selectedSliceWanted();
  });
}

void KernelsPage::takeTraces() {
  model_->setTotals({});  // its slices belong to the trace that has gone
  if (const auto& shown = workspace_.traces.shown(); !shown.empty()) {
    const bool hasGpu = std::ranges::any_of(shown.back().trace->tracks, &Track::onGpu);
    if (!hasGpu || !kind_->isEnabled()) kind_->setCurrent(hasGpu ? 0 : 1);
    kind_->setEnabled(hasGpu);
  }
  compute();
}

void KernelsPage::showEvent(QShowEvent* /*event*/) {
  if (!computed_) compute();
}

void KernelsPage::compute() {
  const TraceState& traces = workspace_.traces;
  job_.abandon();
  computed_ = isVisible();  // dragging a range in the timeline would otherwise start a job for each pixel
  if (!computed_ || traces.shown().empty()) return;

  const ShownTrace shown = traces.shown().back();
  std::optional<TimeRange> range = traces.range();
  rangeChip_->setVisible(range.has_value());
  if (range) {
    rangeChip_->setText("Selected " + qs(formatDuration(static_cast<double>(range->length()))));
    range = {range->begin + shown.origin, range->end + shown.origin};
  }
  const std::size_t steps = shown.trace->steps.size();
  caption_->setText(qs(shown.title + (steps > 0 && !range ? " · " + counted(steps, "traced step") : "")));
  const SliceKind kind = kind_->current() == 0 ? SliceKind::Kernel : SliceKind::Operator;
  table_->setColumnHidden(TotalsModel::kSelf, kind == SliceKind::Kernel);
  job_.start(
      [this, shown, kind, range](const std::stop_token&, const Job::Post& post) {
        post([this, totals = totalsByName(*shown.trace, kind, range)] { model_->setTotals(totals); });
      },
      [](const Error*) {});
}

void KernelsPage::selectLongest(const QModelIndex& index) {
  if (!index.isValid()) return;
  workspace_.traces.select(
      SliceRef{workspace_.traces.shown().size() - 1, model_->at(sorted_->mapToSource(index).row()).longest});
}

}  // namespace tb::ui
