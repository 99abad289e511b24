#include "ui/pages/diagnostics/diagnostics_page.h"

#include <QGridLayout>
#include <QPlainTextEdit>
#include <QScrollArea>
#include <QScrollBar>

#include "core/measure/findings/fact_sheet.h"
#include "core/measure/findings/leaving_out.h"
#include "core/measure/findings/remedies.h"
#include "core/report/outline.h"
#include "core/settings/study/study_edits.h"
#include "ui/state/candidate_summary.h"
#include "ui/widgets/code_view.h"
#include "ui/widgets/parts.h"
#include "ui/widgets/placeholder.h"

namespace tb::ui {
namespace {

constexpr int kMaxCodeLines = 14;

QGridLayout* makeFacts(const std::vector<Fact>& facts, const QStringList& headings) {
  auto* grid = new QGridLayout;
  grid->setHorizontalSpacing(24);
  grid->setVerticalSpacing(4);
  for (int column = 0; column < headings.size(); ++column)
    grid->addWidget(makeSectionHeading(headings[column]), 0, column);
  int row = 0;
  for (const Fact& fact : facts) {
    grid->addWidget(makeLabel(qs(fact.label), Tone::Muted), ++row, 0);
    if (headings.size() > 2) grid->addWidget(makeLabel(qs(fact.requested)), row, 1);
    grid->addWidget(makeLabel(qs(fact.found), fact.found == "unknown" ? Tone::Muted : Tone::Text), row,
                    headings.size() > 2 ? 2 : 1);
  }
  grid->setRowStretch(row + 1, 1);
  grid->setColumnStretch(3, 1);
  return grid;
}

QPlainTextEdit* makeCode(const QString& name, const std::string& text) {
  QPlainTextEdit* view = makeCodeView(name);
  view->setPlainText(qs(text));
  const int lines = std::min(kMaxCodeLines, view->blockCount());
  view->setFixedHeight(lines * view->fontMetrics().lineSpacing() + view->horizontalScrollBar()->sizeHint().height() +
                       20);
  return view;
}

}  // namespace

DiagnosticsPage::DiagnosticsPage(Workspace& workspace) : workspace_(workspace) {
  auto* content = new QWidget;
  column_ = makeColumn(content, kPageMargins, 8);
  placeholder_ = new Placeholder(makeScrolling(content));
  makeColumn(this)->addWidget(placeholder_);
  connect(&workspace.run, &RunState::resultChanged, this, &DiagnosticsPage::display);
  connect(&workspace, &Workspace::selectionChanged, this, &DiagnosticsPage::display);
  connect(&Theme::instance(), &Theme::changed, this, &DiagnosticsPage::display);
}

void DiagnosticsPage::showEvent(QShowEvent* /*event*/) {
  display();
}

void DiagnosticsPage::display() {
  if (!isVisible()) return;  // drawing competes with the candidates for the CPU
  clearLayout(column_);
  const CandidateResult* candidate =
      workspace_.selected() != nullptr ? workspace_.run.find(workspace_.selected()->name) : nullptr;
  if (candidate == nullptr) {
    const Action run{"Run all", [this] { workspace_.startRun(); }};
    placeholder_->showMessage("This candidate has not run yet",
                              "A run shows whether each setting took effect, and what prevented it.",
                              workspace_.run.isRunning() ? Action() : run);
    return;
  }
  placeholder_->showContent();
  const RunResult& result = *workspace_.run.result();
  column_->addWidget(makeTitle(qs(elided(candidate->name, 60) + ": " + outcomeText(result, *candidate))));
  if (candidate->medianMs) {
    QHBoxLayout* facts = makeRow(nullptr, {0, 4, 0, 12}, 32);
    column_->addLayout(facts);
    facts->addLayout(makeFacts(requestedAgainstRan(*candidate), {"Setting", "Requested", "Ran"}), 1);
    facts->addLayout(makeFacts(furtherFigures(*candidate, result.conditions), {"Measured"}), 1);
  }
  std::vector<const Finding*> findings;
  findings.reserve(candidate->findings.size());
  for (const Finding& finding : candidate->findings) findings.push_back(&finding);
  std::ranges::stable_sort(findings, std::greater(), &Finding::weight);
  column_->addWidget(makeSectionHeading(findings.empty() ? "No findings" : qs(counted(findings.size(), "finding"))));
  for (const Finding* finding : findings) addFinding(*candidate, *finding);
  addOthers(result, *candidate);
  column_->addStretch(1);
}

void DiagnosticsPage::addFinding(const CandidateResult& candidate, const Finding& finding) {
  auto* notice = new Notice;
  column_->addWidget(notice);
  if (!finding.excerpt.empty()) column_->addWidget(makeCode("Source", numberedExcerpt(finding)));
  std::vector<Action> actions;
  const RunResult& result = *workspace_.run.result();
  const CandidateResult* baseline = result.find(result.baseline);
  if (&finding == candidate.mainFinding() && baseline != nullptr && mayBeRepaired(candidate, baseline->settings)) {
    const auto repair = [this, name = candidate.name, objective = result.objective] {
      workspace_.startSearch(objective, {.repair = name});
    };
    if (!workspace_.run.isRunning()) actions.push_back({"Try as new candidate", repair});
  } else if (!finding.remedy.isNull()) {
    actions.push_back(
        {"Try as new candidate", [this, name = candidate.name, settings = mended(candidate.settings, finding)] {
           workspace_.tryAsCandidate(name + "-mended", settings);
         }});
  }
  if (!finding.details.empty()) {
    QPlainTextEdit* details = makeCode("Raw message", std::string(trimmed(finding.details)));
    column_->addWidget(details);
    details->hide();
    actions.push_back({"Details", [details] { details->setVisible(details->isHidden()); }});
  } else if (finding.weight == Finding::Weight::Failure && !candidate.log.empty()) {
    actions.push_back({"Show log", [this] { emit workspace_.logWanted(); }});
  }
  notice->set(toneOf(finding), qs(finding.messageWithPlace()), qs(finding.fix), actions);
  column_->addSpacing(4);
}

void DiagnosticsPage::addOthers(const RunResult& result, const CandidateResult& shown) {
  bool first = true;
  for (const CandidateResult& other : result.candidates) {
    if (&other == &shown || other.findings.empty() || workspace_.study().find(other.name) == nullptr) continue;
    if (std::exchange(first, false)) {
      column_->addSpacing(8);
      column_->addWidget(makeSectionHeading("In other candidates"));
    }
    QPushButton* link =
        makeButton(plainCaption(qs(elided(other.name, 60) + ": " + counted(other.findings.size(), "finding"))), "link");
    connect(link, &QPushButton::clicked, this, [this, name = other.name] { workspace_.select(name); });
    column_->addWidget(link, 0, Qt::AlignLeft);
  }
}

}  // namespace tb::ui
