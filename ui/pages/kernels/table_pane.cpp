#include "ui/pages/kernels/table_pane.h"

#include <QScrollArea>

#include "core/base/text.h"
#include "core/trace/analysis/memory/memory_tables.h"
#include "ui/charts/flame_graph.h"
#include "ui/charts/memory_chart.h"
#include "ui/charts/roofline_chart.h"
#include "ui/pages/kernels/table_view.h"
#include "ui/widgets/parts.h"

namespace tb::ui {

TablePane::TablePane(TableView* view, TrialOf trialOf)
    : QSplitter(Qt::Vertical),
      view_(view),
      trialOf_(std::move(trialOf)),
      roofline_(new RooflineChart),
      memory_(new MemoryChart),
      flames_(new FlameGraph),
      flameArea_(makeScrolling(flames_)) {
  auto* list = new QWidget;
  findings_ = makeColumn(list, {0, 4, 8, 4}, 6);
  findingArea_ = makeScrolling(list);
  setChildrenCollapsible(false);
  for (QWidget* figure : std::initializer_list<QWidget*>{roofline_, memory_, flameArea_, findingArea_}) {
    addWidget(figure);
    figure->hide();
  }
  addWidget(view_);
  setSizes({600, 500, 700, 600, 400});
  connect(&view_->table(), &QAbstractItemModel::modelReset, this, &TablePane::showFigure);
  connect(&view_->table(), &QAbstractItemModel::dataChanged, this, &TablePane::showFigure);
  connect(roofline_, &RooflineChart::chosen, this, &TablePane::choose);
  connect(roofline_, &RooflineChart::activated, this, &TablePane::activate);
  connect(memory_, &MemoryChart::momentChosen, this, [this](Nanoseconds moment) {
    const std::shared_ptr<const Trace> trace = charted_.lock();
    if (!trace) return;
    moment_ = moment;
    view_->setTable([trace, moment] { return memoryTable(*trace, Scope::range({moment, moment + 1})); });
  });
  connect(flames_, &FlameGraph::chosen, this, &TablePane::choose);
  connect(flames_, &FlameGraph::activated, this, &TablePane::activate);
  connect(view_->selectionModel(), &QItemSelectionModel::currentRowChanged, this, [this](const QModelIndex& index) {
    if (!roofline_->isHidden()) roofline_->highlight(index.row());
    if (!flameArea_->isHidden()) flames_->focusOn(index.row());
  });
}

void TablePane::setTable(std::string_view name, std::function<Table()> make) {
  view_->table().clear();  // or the figure would be given the last table's rows
  name_ = name;
  moment_.reset();
  job_.abandon();
  view_->setTable(std::move(make));
}

void TablePane::chartMemory(const std::shared_ptr<const Trace>& trace, const Scope& scope) {
  charted_ = trace;
  memory_->display({}, 0);
  job_.start(
      [this, trace, scope](const std::stop_token&, const BackgroundTask::Post& post) {
        post([this, table = memoryOverTimeTable(*trace, scope), end = scope.host.back().end] {
          memory_->display(table, end);
        });
      },
      [](const Error*) {});
}

void TablePane::showFigure() {
  const TableModel& model = view_->table();
  const bool hasTable = model.columnCount() > 0;
  const bool listsFindings = hasTable && name_ == "findings";
  roofline_->setVisible(hasTable && name_ == "roofline");
  memory_->setVisible(hasTable && name_ == "memory");
  flameArea_->setVisible(hasTable && name_ == "stacks" && model.isWhole());
  findingArea_->setVisible(listsFindings);
  view_->setVisible(!listsFindings);
  if (!roofline_->isHidden()) roofline_->display(model.exported());
  if (!flameArea_->isHidden()) flames_->display(model.exported());
  if (!memory_->isHidden())
    memory_->mark(model.rowCount() > 0 ? cellOf(model.exported({model.index(0, 0)}), 0, "time_us").number
                                       : std::nullopt);
  if (listsFindings) listFindings(model.exported());
}

void TablePane::listFindings(const Table& findings) {
  clearLayout(findings_);
  for (std::size_t row = 0; row < findings.rows.size(); ++row) {
    const double gain = cellOf(findings, row, "gain_us").number.value_or(0);
    QLabel* saving =
        makeLabel(gain > 0 ? "up to " + qs(formatDuration(gain)) : "no saving", gain > 0 ? Tone::Text : Tone::Muted);
    saving->setFont(scaledFont(1, QFont::DemiBold));
    saving->setFixedWidth(saving->fontMetrics().horizontalAdvance("up to 0.00 ms") + 12);
    QVBoxLayout* text = makeColumn(nullptr);
    text->addWidget(makeParagraph(qs(printable(cellOf(findings, row, "message").text))));
    if (const std::string& setting = cellOf(findings, row, "setting").text; !setting.empty()) {
      QLabel* label = makeParagraph(qs(setting), Tone::Muted);
      label->setFont(codeFont());
      text->addWidget(label);
    }
    QPushButton* show = makeButton("Show in the timeline", "link");
    show->setEnabled(findings.rows[row].slice != kNoSlice);
    connect(show, &QPushButton::clicked, this, [this, row] { activate(static_cast<int>(row)); });
    QHBoxLayout* line = makeRow(nullptr);
    line->addWidget(saving, 0, Qt::AlignTop);
    line->addLayout(text, 1);
    if (const auto trial = trialOf_(cellOf(findings, row, "setting").text)) {
      QPushButton* button = makeButton("Try as new candidate", "link");
      connect(button, &QPushButton::clicked, this, trial, Qt::QueuedConnection);  // it clears this list
      line->addWidget(button, 0, Qt::AlignTop);
    }
    line->addWidget(show, 0, Qt::AlignTop);
    findings_->addLayout(line);
    findings_->addWidget(makeRule());
  }
  findings_->addWidget(makeParagraph(findings.rows.empty()
                                         ? "Nothing was found here."
                                         : "Each is the most that one change could save; they do not add up.",
                                     Tone::Muted));
  findings_->addStretch();
}

void TablePane::choose(int row) {
  view_->setCurrentIndex(view_->table().index(row, 0));
}

void TablePane::activate(int row) {
  emit view_->activated(view_->table().index(row, 0));
}

}  // namespace tb::ui
