#include "ui/pages/kernels/kernels_page.h"

#include <QClipboard>
#include <QComboBox>
#include <QGuiApplication>
#include <QLineEdit>

#include "core/document/json.h"
#include "core/search/trace_leads.h"
#include "core/trace/analysis/diff_tables.h"
#include "core/trace/analysis/findings/taken_advice.h"
#include "core/trace/analysis/memory/memory_tables.h"
#include "core/trace/analysis/summary_tables.h"
#include "ui/pages/kernels/table_chooser.h"
#include "ui/pages/kernels/table_pane.h"
#include "ui/pages/kernels/table_view.h"
#include "ui/pages/timeline/trace_frame.h"
#include "ui/widgets/parts.h"
#include "ui/widgets/save_dialog.h"
#include "ui/widgets/segments.h"
#include "ui/widgets/split_bars.h"

namespace tb::ui {
namespace {

enum Subject { kDiff, kBaseline, kCandidate };
enum ScopeChoice { kAllSteps, kStepInFocus, kWholeTrace };

QString shellWord(const std::string& text) {
  return "'" + qs(text).replace("'", "'\\''") + "'";
}

}  // namespace

KernelsPage::KernelsPage(Workspace& workspace)
    : workspace_(workspace),
      verdict_(makeParagraph()),
      detail_(makeParagraph({}, Tone::Muted)),
      bars_(new SplitBars),
      subject_(new Segments("Trace", {"Diff", "Baseline", "Candidate"})),
      tables_(new TableChooser(this)),
      scope_(new QComboBox),
      rangeChip_(makeButton({})),
      caption_(makeLabel({}, Tone::Muted)),
      view_(new TableView),
      pane_(new TablePane(view_, [this](const std::string& setting) { return trialOf(setting); })) {
  setFocusProxy(view_);
  verdict_->setFont(scaledFont(1.12, QFont::DemiBold));
  auto* content = new QWidget;
  QVBoxLayout* body = makeColumn(nullptr, {16, 12, 16, 0}, 0);
  body->addWidget(verdict_);
  body->addWidget(detail_);
  body->addSpacing(10);
  body->addWidget(bars_);
  body->addSpacing(10);
  body->addLayout(makeToolBar());
  body->addSpacing(4);
  body->addWidget(pane_, 1);
  QVBoxLayout* column = makeColumn(content);
  column->addLayout(body, 1);
  column->addWidget(makeRule());
  column->addLayout(makeFoot());
  makeColumn(this)->addWidget(new TraceFrame(workspace, content));

  connect(&workspace.traces, &TraceState::changed, this, &KernelsPage::takeTraces);
  connect(&workspace.traces, &TraceState::rangeChanged, this, &KernelsPage::compute);
  connect(&workspace.traces, &TraceState::stepChanged, this, [this] {
    nameScopes();
    compute();
  });
  connect(scope_, &QComboBox::activated, this, &KernelsPage::compute);
  connect(subject_, &Segments::chosen, this, [this] {
    nameScopes();
    compute();
  });
  connect(tables_, &TableChooser::chosen, this, &KernelsPage::showTable);
  connect(view_->selectionModel(), &QItemSelectionModel::currentRowChanged, this, &KernelsPage::selectExample);
  connect(view_, &QTableView::activated, this, &KernelsPage::openInTimeline);
}

QLayout* KernelsPage::makeToolBar() {
  QLineEdit* filter = makeLineEdit("Filter by name", "Filter by name…");
  filter->setMaximumWidth(220);
  filter->setClearButtonEnabled(true);
  connect(filter, &QLineEdit::textChanged, &view_->table(), &TableModel::setFilter);
  scope_->setAccessibleName("Scope");
  scope_->setSizeAdjustPolicy(QComboBox::AdjustToContents);
  rangeChip_->setIcon(icon("close"));
  connect(rangeChip_, &QPushButton::clicked, this, [this] { workspace_.traces.selectRange({}); });
  QHBoxLayout* choices = makeRow(nullptr);
  for (QWidget* widget : std::initializer_list<QWidget*>{tables_->views(), subject_, scope_, rangeChip_})
    choices->addWidget(widget);
  choices->addWidget(filter, 1);
  choices->addStretch();
  QVBoxLayout* rows = makeColumn(nullptr, {}, 8);
  rows->addWidget(tables_->families());
  rows->addLayout(choices);
  return rows;
}

QLayout* KernelsPage::makeFoot() {
  caption_->setFont(scaledFont(0.87));
  caption_->setSizePolicy(QSizePolicy::Ignored, QSizePolicy::Preferred);
  QHBoxLayout* row = makeRow(nullptr, {16, 3, 10, 3}, 2);
  row->addWidget(caption_, 1);
  const auto add = [&](const char* title, const std::function<void()>& action) {
    QPushButton* button = makeButton(title, "link");
    button->setFont(scaledFont(0.87));
    connect(button, &QPushButton::clicked, this, action);
    row->addWidget(button);
  };
  add("Copy", [this] { view_->copyRows(); });
  add("Copy as command line", [this] { QGuiApplication::clipboard()->setText(commandLine()); });
  add("Export…", [this] { exportTable(); });
  return row;
}

bool KernelsPage::isDiff() const {
  return workspace_.traces.shown().size() > 1 && subject_->current() == kDiff;
}

std::size_t KernelsPage::section() const {
  return subject_->current() == kBaseline ? 0 : workspace_.traces.shown().size() - 1;
}

std::string KernelsPage::chosenPhase() const {
  return scope_->currentData().toString().toStdString();
}

Scope KernelsPage::scopeOf(const ShownTrace& shown) const {
  if (const auto& range = workspace_.traces.range()) return Scope::range(shown.own(*range));
  if (!chosenPhase().empty()) return Scope::named(*shown.trace, chosenPhase()).value_or(Scope::allSteps(*shown.trace));
  if (scope_->currentIndex() == kStepInFocus) return scopeInFocus(shown);
  return scope_->currentIndex() == kAllSteps ? Scope::allSteps(*shown.trace) : Scope::whole(*shown.trace);
}

void KernelsPage::takeTraces() {
  const std::vector<ShownTrace>& shown = workspace_.traces.shown();
  subject_->setVisible(shown.size() > 1);
  subject_->setCurrent(kDiff);
  if (shown.size() > 1) {
    subject_->setText(kBaseline, qs(elided(shown.front().title, 24)));
    subject_->setText(kCandidate, qs(elided(shown.back().title, 24)));
  }
  for (QLabel* label : {verdict_, detail_, caption_}) label->setText(" ");
  bars_->display({});
  chooseTable_ = true;
  scope_->clear();
  nameScopes();
  compute();
}

void KernelsPage::nameScopes() {
  const std::vector<ShownTrace>& shown = workspace_.traces.shown();
  const int chosen = scope_->currentIndex();
  scope_->clear();
  if (shown.empty() || !shown[section()].step) {
    if (isDiff() && shown.front().step) scope_->addItem("All steps");
    return;
  }
  const ShownTrace& one = shown[section()];
  scope_->addItems({"All steps", isDiff() ? "The aligned steps" : qs(elided(one.trace->steps[*one.step].name, 30))});
  if (!isDiff()) scope_->addItem("The whole trace");
  for (const auto& [title, range] : {std::pair("The prefill", "prefill"), std::pair("Decoding", "decode")}) {
    const auto isIt = [&, name = range](const Label& label) { return one.trace->strings[label.name] == name; };
    if (std::ranges::any_of(one.trace->labels, isIt)) scope_->addItem(title, range);
  }
  scope_->setCurrentIndex(chosen < scope_->count() ? std::max(0, chosen) : 0);
}

void KernelsPage::showEvent(QShowEvent* /*event*/) {
  if (!computed_) compute();
}

void KernelsPage::compute() {
  const TraceState& traces = workspace_.traces;
  job_.abandon();
  summaries_.reset();
  view_->table().clear();   // its slices may belong to a trace that has gone
  computed_ = isVisible();  // dragging a range in the timeline would otherwise start a job for each pixel
  if (!computed_ || traces.shown().empty()) return;
  scope_->setVisible(!traces.range() && scope_->count() > 1);
  rangeChip_->setVisible(traces.range().has_value());
  if (traces.range())
    rangeChip_->setText("Selected " + qs(formatDuration(static_cast<double>(traces.range()->length()))));
  job_.start(
      traces.shown(), [this](const ShownTrace& shown) { return scopeOf(shown); },
      [this](const SummaryTask::Summaries& summaries) {
        summaries_ = summaries;
        display();
      });
}

void KernelsPage::display() {
  const std::vector<ShownTrace>& shown = workspace_.traces.shown();
  const TraceSummary& summary = (*summaries_)[section()];
  const std::string bottleneck = sentenceFor(summary.bottleneck, settingsBehind(workspace_, shown[section()]));
  if (isDiff()) {
    const TraceDiff diff = diffOf(summaries_->front(), summary);
    verdict_->setText(qs(diff.sentence));
    detail_->setText(qs(shown.back().title + ": " + bottleneck + " " + join(diff.caveats, " ")));
    bars_->display({{qs(shown.front().title), diff.before}, {qs(shown.back().title), diff.after}});
  } else {
    verdict_->setText(qs(bottleneck));
    detail_->setText(summary.devices.empty() ? "No GPU activity." : qs(describeLaunches(summary)));
    bars_->display({{{}, summary.typical.split}});
  }
  const bool isMean = isDiff() && summary.scope.stepCount() > 1;
  caption_->setText(qs((isMean ? "Means over " : "Over ") + summary.scope.name +
                       ", while traced. Enter shows a row in the timeline."));
  offerTables();
  showTable();
}

void KernelsPage::offerTables() {
  const std::vector<ShownTrace>& shown = workspace_.traces.shown();
  std::vector<bool> offered;
  for (const SummaryTable& table : summaryTables()) {
    const auto applies = [&](std::size_t at) { return table.applies(*shown[at].trace, (*summaries_)[at]); };
    const bool hasDiff = std::ranges::count(kDiffTables, table.name) > 0 || table.name == "memory";
    offered.push_back(applies(section()) && (!isDiff() || (hasDiff && applies(0))));
  }
  // Fusion renames kernels, so a diff opens by class; one trace opens on the first table of names.
  tables_->offer(offered, isDiff() ? "classes" : "kernels", std::exchange(chooseTable_, false));
}

void KernelsPage::showTable() {
  if (!summaries_) return;
  if (isDiff() && tables_->current() == "memory") {
    pane_->setTable("memory diff", [summaries = summaries_, shown = workspace_.traces.shown()] {
      return memoryDiffTable(memoryTable(*shown.front().trace, summaries->front().scope),
                             memoryTable(*shown.back().trace, summaries->back().scope));
    });
    return;
  }
  const ShownTrace& shown = workspace_.traces.shown()[section()];
  const std::string_view name = tables_->current();
  pane_->setTable(name, [summaries = summaries_, trace = shown.trace, at = section(), name, isDiff = isDiff(),
                         settings = settingsBehind(workspace_, shown)] {
    if (isDiff) return diffTable(name, diffOf(summaries->front(), summaries->back()));
    Table table = summaryTable(name, *trace, (*summaries)[at]);
    if (name == "findings") dropTakenAdvice(table, settings);
    return table;
  });
  if (name == "memory") pane_->chartMemory(shown.trace, (*summaries_)[section()].scope);
}

std::function<void()> KernelsPage::trialOf(const std::string& setting) {
  const std::vector<ShownTrace>& shown = workspace_.traces.shown();
  const bool isOurs = workspace_.openedTrace().empty() && !shown.empty();
  const CandidateResult* traced = isOurs ? workspace_.run.find(shown[section()].title) : nullptr;
  if (traced == nullptr) return {};
  const Settings settings = withFindingsSetting(traced->settings, setting);
  if (settings == traced->settings) return {};
  return [this, name = traced->name, settings] { workspace_.tryAsCandidate(name + "-next", settings); };
}

void KernelsPage::selectExample(const QModelIndex& index) {
  if (!index.isValid()) return;
  const TableRow& row = view_->table().at(index.row());
  workspace_.traces.select(row.slice == kNoSlice ? std::nullopt
                                                 : std::optional(SliceRef{row.inBaseline ? 0 : section(), row.slice}));
}

void KernelsPage::openInTimeline(const QModelIndex& index) {
  selectExample(index);
  const std::optional<std::size_t> step = view_->table().at(index.row()).step;
  if (!step && !workspace_.traces.selection()) return;
  emit workspace_.pageWanted(Page::Timeline);
  if (step) {
    workspace_.traces.focusOnStep(section(), *step);
  } else {
    emit workspace_.selectedSliceWanted();
  }
}

void KernelsPage::exportTable() {
  const Table table = view_->table().exported();
  try {
    if (const auto file = askWhereToSave(this, "Export the table", qs(tables_->current()), {"csv", "json"}))
      writeFile(*file, lowered(file->extension().string()) == ".json" ? toJson(toValue(table)) : toCsv(table));
  } catch (const Error& error) {
    emit workspace_.problem(error);
  }
}

QString KernelsPage::commandLine() const {
  const std::vector<ShownTrace>& shown = workspace_.traces.shown();
  const ShownTrace& one = shown[section()];
  QStringList words{"tunebench", "trace", isDiff() ? "diff" : "summary"};
  if (isDiff()) words << shellWord(shown.front().file.string());
  words << shellWord(one.file.string()) << "--table" << qs(tables_->current());
  const auto forEach = [&](const char* option, const std::function<std::string(const ShownTrace&)>& valueOf) {
    words << option << shellWord((isDiff() ? valueOf(shown.front()) + "," : "") + valueOf(one));
  };
  if (const auto moment = pane_->moment()) {
    words << "--at" << QString::number(*moment) + "ns";
  } else if (const auto range = workspace_.traces.range()) {
    forEach("--from", [&](const ShownTrace& own) {
      return std::to_string(std::max<Nanoseconds>(0, own.own(*range).begin)) + "ns";
    });
    forEach("--to", [&](const ShownTrace& own) {
      return std::to_string(std::max<Nanoseconds>(1, own.own(*range).end)) + "ns";
    });
  } else if (!chosenPhase().empty()) {
    words << "--range" << qs(chosenPhase());
  } else if (scope_->currentIndex() == kStepInFocus) {
    forEach("--step", [](const ShownTrace& own) { return own.step ? numberOfStep(*own.trace, *own.step) : "all"; });
  } else if (scope_->currentIndex() == kAllSteps && !isDiff()) {
    words << "--step" << "all";
  }
  return words.join(' ');
}

}  // namespace tb::ui
