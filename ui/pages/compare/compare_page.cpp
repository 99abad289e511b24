#include "ui/pages/compare/compare_page.h"

#include <QClipboard>
#include <QGuiApplication>
#include <QScrollArea>

#include "core/document/json.h"
#include "core/measure/findings/failure_findings.h"
#include "core/measure/verdict/wording.h"
#include "core/report/outline.h"
#include "core/report/script_outline.h"
#include "core/results/history.h"
#include "core/results/result_format.h"
#include "ui/charts/charts.h"
#include "ui/pages/compare/result_table.h"
#include "ui/pages/compare/why_pane.h"
#include "ui/state/candidate_summary.h"
#include "ui/widgets/parts.h"
#include "ui/widgets/placeholder.h"
#include "ui/widgets/step_parts.h"
#include "ui/widgets/unmodelled_list.h"

namespace tb::ui {
namespace {

/// The most findings shown here. The Diagnostics page has them all.
constexpr std::size_t kMaxFindings = 4;

}  // namespace

ComparePage::ComparePage(Workspace& workspace)
    : workspace_(workspace),
      title_(makeTitle()),
      detail_(makeParagraph({}, Tone::Muted)),
      notes_(makeParagraph({}, Tone::Muted)),
      export_(makeButton({})),
      caveat_(new Notice),
      unmodelled_(new UnmodelledList),
      table_(new ResultTable(workspace)),
      partsPane_(new QWidget),
      parts_(new SplitBars),
      script_(makeParagraph({}, Tone::Muted)),
      evidence_(makeRow(nullptr, {}, 32)),
      candidate_(makeColumn(nullptr, {}, 6)),
      roundsPane_(new QWidget),
      rounds_(new RoundChart),
      frontPane_(new QWidget),
      front_(new FrontChart),
      sweep_(makeParagraph({}, Tone::Muted)),
      sweepChart_(new SweepChart),
      footer_(makeParagraph({}, Tone::Muted)),
      placeholder_(new Placeholder(makeScrolling(makeContent()))) {
  makeColumn(this)->addWidget(placeholder_);
  connect(export_, &QPushButton::clicked, this, [this] {
    workspace_.select(workspace_.run.result()->winner.value_or(""));
    emit workspace_.pageWanted(Page::Export);
  });
  connect(&workspace.run, &RunState::resultChanged, this, &ComparePage::display);
  connect(&workspace.document, &StudyDocument::changed, this, &ComparePage::display);
  connect(&workspace, &Workspace::selectionChanged, this, &ComparePage::display);
  connect(&Theme::instance(), &Theme::changed, this, &ComparePage::display);
}

QWidget* ComparePage::makeContent() {
  title_->setObjectName("verdict");
  QVBoxLayout* verdict = makeColumn(nullptr, {}, 2);
  for (QLabel* label : {title_, detail_, notes_, sweep_}) verdict->addWidget(label);
  QHBoxLayout* top = makeRow(nullptr, {}, 16);
  top->addLayout(verdict, 1);
  top->addWidget(export_, 0, Qt::AlignTop);

  QVBoxLayout* rounds = makeColumn(roundsPane_, {}, 6);
  rounds->addWidget(makeSectionHeading("Round by round"));
  rounds->addWidget(rounds_, 1);
  rounds_->setMaximumHeight(300);
  rounds->addStretch();
  QVBoxLayout* front = makeColumn(frontPane_, {}, 6);
  front->addWidget(makeSectionHeading("Time against memory"));
  front->addWidget(front_, 1);
  front_->setMaximumHeight(300);
  front->addStretch();
  QHBoxLayout* charts = makeRow(nullptr, {}, 32);
  for (QWidget* pane : {roundsPane_, frontPane_}) charts->addWidget(pane, 1);
  evidence_->addLayout(candidate_, 1);
  evidence_->addLayout(charts);

  QPushButton* copy = makeButton("Copy as JSON", "link");
  connect(copy, &QPushButton::clicked, this,
          [this] { QGuiApplication::clipboard()->setText(qs(toJson(toValue(*workspace_.run.result())))); });
  QPushButton* copyPath = makeButton("Copy the folder's path", "link");
  connect(copyPath, &QPushButton::clicked, this,
          [this] { QGuiApplication::clipboard()->setText(qs(workspace_.run.folder().path().string())); });
  QHBoxLayout* foot = makeRow(nullptr);
  foot->addWidget(footer_, 1);
  for (QPushButton* button : {copyPath, copy}) foot->addWidget(button, 0, Qt::AlignBottom);
  footer_->setFont(scaledFont(0.87));

  parts_->setAccessibleName("Parts of a step");
  QVBoxLayout* parts = makeColumn(partsPane_, {}, 6);
  parts->addWidget(makeSectionHeading("Where a step goes"));
  parts->addWidget(parts_);
  parts->addWidget(script_);

  auto* content = new QWidget;
  QVBoxLayout* column = makeColumn(content, kPageMargins, 12);
  column->addLayout(top);
  column->addWidget(caveat_);
  column->addWidget(unmodelled_);
  column->addWidget(table_);
  column->addWidget(sweepChart_);
  column->addWidget(partsPane_);
  column->addWidget(new WhyPane(workspace_));
  column->addLayout(evidence_, 1);
  column->addLayout(foot);
  return content;
}

void ComparePage::resizeEvent(QResizeEvent* /*event*/) {
  const int besideCharts = fontMetrics().height() * 25;  // the candidate's buttons, and the margins
  const bool fits = width() >= rounds_->minimumWidth() + front_->minimumWidth() + besideCharts;
  evidence_->setDirection(fits ? QBoxLayout::LeftToRight : QBoxLayout::TopToBottom);
}

void ComparePage::display() {
  const RunResult* result = workspace_.run.result();
  if (workspace_.run.isRunning() && (result == nullptr || workspace_.run.isStarting())) {
    const auto [title, detail] = workspace_.run.describeStart();
    placeholder_->showMessage(qs(title), qs(detail));
    return;
  }
  if (result == nullptr) {
    placeholder_->showMessage(
        "No runs yet", "Each candidate is warmed up, checked against the baseline, and timed in interleaved rounds.",
        {"Run " + qs(counted(workspace_.study().candidates.size(), "candidate")), [this] { workspace_.startRun(); }});
    return;
  }
  placeholder_->showContent();
  showVerdict(*result);
  showCaveat(*result);
  table_->display(*result);
  showParts(*result);
  clearLayout(candidate_);
  const CandidateResult* selected =
      workspace_.selected() != nullptr ? result->find(workspace_.selected()->name) : nullptr;
  roundsPane_->setVisible(selected != nullptr && !selected->samplesMs.empty());
  if (selected != nullptr) showCandidate(*result, *selected);
  candidate_->addStretch();
  frontPane_->setVisible(std::ranges::count_if(result->candidates,
                                               [](const auto& one) { return one.speedup && one.peakMemoryBytes; }) > 1);
  if (!frontPane_->isHidden()) front_->display(*result, selected != nullptr ? selected->name : "");
  evidence_->setStretch(1, (roundsPane_->isHidden() ? 0 : 1) + (frontPane_->isHidden() ? 0 : 1));
  footer_->setText(qs(result->describe() + "\nSaved as " + workspace_.run.folder().path().filename().string()));
  footer_->setToolTip(plainTip(qs(workspace_.run.folder().path().string())));
}

void ComparePage::showVerdict(const RunResult& result) {
  const Headline verdict = headline(result);
  title_->setText(qs(verdict.title));
  detail_->setText(qs(verdict.detail));
  notes_->setText(qs(join(verdict.notes, " ")));
  notes_->setVisible(!verdict.notes.empty());
  unmodelled_->display(unmodelledIn(result.conditions));
  Words sizes;
  const Table sweep = sweepTable(result);
  sizes.reserve(sweep.rows.size());
  for (const TableRow& row : sweep.rows) sizes.push_back(row.cells[2].text + " at " + row.cells[0].text);
  sweep_->setText(qs("Samples a second, by batch size: " + join(sizes, " · ")));
  const bool plotsSweep = !sizes.empty() && result.conditions.generating();
  sweep_->setVisible(!sizes.empty() && !plotsSweep);
  sweepChart_->setVisible(plotsSweep);
  if (plotsSweep) sweepChart_->display(*result.search);
  export_->setVisible(result.winner && workspace_.study().find(*result.winner) != nullptr);
  constexpr std::size_t kLongestName = 24;  // the verdict beside it has a longer one whole
  const std::string winner = result.winner.value_or("");
  export_->setText(plainCaption("Export " + qs(winner.size() > kLongestName ? "the winner" : winner) + "…"));
}

void ComparePage::showCaveat(const RunResult& result) {
  const Study& study = workspace_.study();
  const CandidateResult* baseline = result.find(result.baseline);
  const Finding* obstacle = baseline != nullptr ? baseline->mainFinding() : nullptr;
  const bool idle = !workspace_.run.isRunning();
  const Words stale = idle ? staleReasons(result, study, workspace_.document.capabilities()) : Words();
  if (idle && obstacle != nullptr && !riskOfGoingOn(obstacle->code).empty() &&
      !workspace_.run.measuredOtherWork(study)) {
    notes_->hide();
    caveat_->set(Tone::Warning, qs(riskOfGoingOn(obstacle->code)), {},
                 {{result.isCommand() ? "Run unprotected" : "Trust and run", [this] {
                     workspace_.trustModel();
                     workspace_.startRun();
                   }}});
  } else if (!stale.empty()) {
    caveat_->set(Tone::Warning, qs("The verdict may be out of date: " + join(stale, "; ") + "."), {},
                 {{"Run again", [this] { workspace_.startRun(); }}});
  } else {
    caveat_->set(Tone::Muted, {});
  }
}

void ComparePage::showParts(const RunResult& result) {
  partsPane_->setVisible(!result.script.isNull());
  Words shown{result.baseline};
  for (const std::string& name :
       {result.winner.value_or(""), workspace_.selected() != nullptr ? workspace_.selected()->name : ""}) {
    if (!contains(shown, name)) shown.push_back(name);
  }
  std::vector<SplitBars::Stack> stacks;
  for (const std::string& name : shown) {
    if (const CandidateResult* candidate = result.find(name))
      stacks.push_back(stackOfStep(qs(name), candidate->partsMs()));
  }
  parts_->displayStacks(std::move(stacks));
  script_->setText(qs(join(describeScript(result.script), " ")));
}

void ComparePage::showCandidate(const RunResult& result, const CandidateResult& candidate) {
  const CandidateResult* baseline = result.find(result.baseline);
  const bool isBaseline = baseline == nullptr || baseline == &candidate;
  const Words differences = candidate.settings.differencesFrom(isBaseline ? Settings() : baseline->settings);
  candidate_->addWidget(makeSectionHeading(isBaseline ? "The baseline's settings" : "What differs from the baseline"));
  QLabel* settings = makeParagraph(differences.empty() ? (!isBaseline          ? "Nothing"
                                                          : result.isCommand() ? "The script's own"
                                                                               : "PyTorch's defaults")
                                                       : qs(join(differences, "\n")));
  if (!differences.empty()) settings->setFont(codeFont());
  candidate_->addWidget(settings);

  Findings findings = candidate.findings;
  std::ranges::stable_sort(findings, std::greater(), &Finding::weight);
  findings.resize(std::min(findings.size(), kMaxFindings));
  for (const Finding& finding : findings) {
    auto* notice = new Notice;
    candidate_->addWidget(notice);
    notice->set(toneOf(finding), qs(finding.messageWithPlace()), qs(finding.fix));
  }

  QHBoxLayout* links = makeRow(nullptr, {0, 4, 0, 0});
  candidate_->addLayout(links);
  const auto addButton = [&](const char* title, bool enabled, const std::function<void()>& action) {
    QPushButton* button = makeButton(title);
    button->setEnabled(enabled);
    connect(button, &QPushButton::clicked, this, action);
    links->addWidget(button);
  };
  addButton("Show timeline", !candidate.trace.empty(), [this] { emit workspace_.pageWanted(Page::Timeline); });
  addButton("Diagnostics", true, [this] { emit workspace_.pageWanted(Page::Diagnostics); });
  addButton("Show log", !candidate.log.empty(), [this] { emit workspace_.logWanted(); });
  links->addStretch();
  rounds_->display(result, candidate);
}

}  // namespace tb::ui
