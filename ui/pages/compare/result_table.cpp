#include "ui/pages/compare/result_table.h"

#include <QHeaderView>

#include "core/measure/verdict/eligibility.h"
#include "core/report/outline.h"
#include "core/settings/study/rank_rules.h"
#include "ui/base/strings.h"
#include "ui/charts/charts.h"
#include "ui/state/candidate_summary.h"
#include "ui/widgets/cell_delegate.h"

namespace tb::ui {
namespace {

enum Column { kName, kChart, kMedian, kFirstToken, kToken, kSpeedup, kCompile, kMemory, kOutputs, kColumnCount };

/// The rows, best first. Until the run is complete they keep the study's order, so that they do not jump.
std::vector<const CandidateResult*> inDisplayOrder(const RunResult& result) {
  std::vector<const CandidateResult*> rows = bestFirst(result);
  if (result.state != RunResult::State::Complete) std::ranges::sort(rows);
  return rows;
}

}  // namespace

ResultTable::ResultTable(Workspace& workspace)
    : QTableWidget(0, kColumnCount), workspace_(workspace), chart_(new SampleChart(viewport())) {
  setAccessibleName("Results");
  setHorizontalHeaderLabels({"Candidate", "Step time in each round", "Median", "First token", "Each token", "Speed-up",
                             "Compile", "Peak memory", "Outputs"});
  for (int column = 0; column < kColumnCount; ++column) {
    horizontalHeaderItem(column)->setTextAlignment((column >= kMedian ? Qt::AlignRight : Qt::AlignLeft) |
                                                   Qt::AlignVCenter);
    horizontalHeader()->setSectionResizeMode(column,
                                             column == kChart ? QHeaderView::Stretch : QHeaderView::ResizeToContents);
  }
  horizontalHeaderItem(kChart)->setToolTip(
      "Each dot is one round. The bar is the 95% interval of the median; the dotted line is the baseline.");
  horizontalHeaderItem(kMedian)->setToolTip("Timed with no tracer. Below it: how much longer the traced steps took.");
  horizontalHeaderItem(kSpeedup)->setToolTip(
      "Speed-up over the baseline, from rounds taken side by side, with its 95% interval. ≈ marks a tie.");
  horizontalHeaderItem(kMemory)->setToolTip(
      "Peak tensor memory. With several ranks it is the largest of any rank, and below it is the sharding planner's "
      "estimate.");
  horizontalHeader()->setHighlightSections(false);
  horizontalHeader()->setSectionsClickable(false);
  verticalHeader()->hide();
  verticalHeader()->setDefaultSectionSize(fontMetrics().height() * 5 / 2);
  setItemDelegate(new CellDelegate(this));
  setShowGrid(false);
  setTabKeyNavigation(false);
  setEditTriggers(NoEditTriggers);
  setSelectionBehavior(SelectRows);
  setSelectionMode(SingleSelection);
  setVerticalScrollBarPolicy(Qt::ScrollBarAlwaysOff);
  setHorizontalScrollBarPolicy(Qt::ScrollBarAlwaysOff);
  connect(horizontalHeader(), &QHeaderView::sectionResized, this, &ResultTable::updateGeometries);
  connect(this, &QTableWidget::currentCellChanged, this, [this](int row) {
    if (row < 0 || row >= std::ssize(names_)) return;
    // Queued, because selecting a candidate fills this table again. By name, because a run may reorder the rows first.
    const auto select = [this, name = names_[static_cast<std::size_t>(row)]] { workspace_.select(name); };
    QMetaObject::invokeMethod(this, select, Qt::QueuedConnection);
  });
}

void ResultTable::display(const RunResult& result) {
  const std::vector<const CandidateResult*> rows = inDisplayOrder(result);
  const std::string selected = workspace_.selected() != nullptr ? workspace_.selected()->name : "";
  const QSignalBlocker quiet(this);
  names_.clear();
  for (const int column : {kFirstToken, kToken}) setColumnHidden(column, !result.conditions.generating());
  setColumnHidden(kMedian, result.conditions.generating());  // the chart has it
  setRowCount(static_cast<int>(rows.size()));
  clearSelection();
  for (const CandidateResult* candidate : rows) {
    const auto row = static_cast<int>(names_.size());
    names_.push_back(candidate->name);
    fillRow(row, result, *candidate);
    if (candidate->name == selected)
      setCurrentCell(row, std::max(0, currentColumn()),
                     QItemSelectionModel::ClearAndSelect | QItemSelectionModel::Rows);
  }
  setFixedHeight(horizontalHeader()->sizeHint().height() + verticalHeader()->length() + SampleChart::kAxisHeight);
  chart_->display(result, rows, selected);
}

void ResultTable::fillRow(int row, const RunResult& result, const CandidateResult& candidate) {
  const auto put = [&](int column, const std::string& text, const std::string& second = {}, Tone tone = Tone::Text) {
    if (item(row, column) == nullptr) setItem(row, column, new QTableWidgetItem);
    QTableWidgetItem* cell = item(row, column);
    cell->setText(qs(text));
    cell->setData(kSecondLineRole, qs(second));
    cell->setData(kToneRole, static_cast<int>(text == kNotMeasured ? Tone::Muted : tone));
    cell->setData(Qt::TextAlignmentRole, column >= kMedian ? Qt::AlignRight : Qt::AlignLeft);
    return cell;
  };
  const Candidate* now = workspace_.study().find(candidate.name);
  const bool outOfDate = now != nullptr && workspace_.run.isOutOfDate(workspace_.study(), *now);
  const std::string outcome = (result.winner == candidate.name ? "★ " : "") + outcomeText(result, candidate);
  const std::string mesh = meshText(candidate.settings);
  put(kName, elided(candidate.name, 28),
      outcome + (mesh.empty() ? "" : " · " + mesh) +
          (outOfDate                          ? " · out of date"
           : now == nullptr && !result.search ? " · removed"
                                              : ""))
      ->setData(kSecondToneRole, static_cast<int>(outOfDate ? Tone::Warning : toneOf(result, candidate)));

  const Finding* cause = candidate.mainFinding();
  put(kChart, cause != nullptr && !candidate.medianMs ? cause->message : "", {}, Tone::Muted)
      ->setToolTip(cause != nullptr ? plainTip(qs(cause->message)) : "");
  const ResultCells cells(result);
  const bool disturbed = candidate.wasDisturbed();
  QTableWidgetItem* time = put(kMedian, cells.median(candidate),
                               disturbed                       ? "disturbed"
                               : candidate.has("uneven_steps") ? "mean " + cells.mean(candidate)
                               : candidate.traceOverhead       ? ResultCells::traceOverhead(candidate) + " traced"
                                                               : "");
  time->setData(kSecondToneRole, static_cast<int>(disturbed ? Tone::Warning : Tone::Muted));
  for (const auto& [column, own] : {std::pair(kFirstToken, &candidate.firstToken), {kToken, &candidate.token}}) {
    const auto& ends = own->interval;
    put(column, tokenTimeText(*own),
        ends ? "± " + formatMilliseconds(std::max(ends->high - *own->ms, *own->ms - ends->low)) : "");
  }
  const Tone speed = whyIneligible(result, candidate)       ? Tone::Muted
                     : candidate.verdict == Verdict::Faster ? Tone::Better
                     : candidate.verdict == Verdict::Slower ? Tone::Error
                                                            : Tone::Text;
  put(kSpeedup, speedupText(candidate), candidate.speedupInterval ? intervalText(candidate) : "", speed);
  put(kCompile, ResultCells::compileTime(candidate),
      candidate.stepsToRepay ? "repaid in " + ResultCells::stepsToRepay(candidate) + " steps" : "");
  const std::string energy = candidate.health.energyJoules ? cells.energy(candidate) + " a step" : "";
  const bool planned = candidate.plannedMemoryBytes.has_value();
  put(kMemory, cells.memory(candidate), planned ? plannedText(cells, candidate) + " planned" : energy)
      ->setToolTip(planned ? qs(energy) : "");
  put(kOutputs, cells.outputs(candidate),
      candidate.outputError ? "error " + QString::number(*candidate.outputError, 'g', 2).toStdString() : "",
      candidate.status == Status::Wrong  ? Tone::Error
      : whyUnverified(result, candidate) ? Tone::Warning
                                         : Tone::Text);
}

void ResultTable::updateGeometries() {
  QTableWidget::updateGeometries();
  chart_->setGeometry(columnViewportPosition(kChart), 0, columnWidth(kChart),
                      verticalHeader()->length() + SampleChart::kAxisHeight);
}

}  // namespace tb::ui
