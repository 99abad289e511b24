#include "ui/shell/drawer.h"

#include <QFile>
#include <QPlainTextEdit>
#include <QScrollArea>
#include <QScrollBar>
#include <QStackedWidget>
#include <QTabBar>

#include "ui/state/candidate_summary.h"
#include "ui/timeline/selection_view.h"
#include "ui/widgets/code_view.h"
#include "ui/widgets/notice.h"
#include "ui/widgets/parts.h"

namespace tb::ui {
namespace {

constexpr int kMaxProblemsListed = 50;
constexpr int kLinesOfProblems = 5;
constexpr int kLinesOfDetails = 13;
constexpr qint64 kLogTailBytes = 200'000;

QString tailOf(const fs::path& path) {
  QFile file(path);
  if (!file.open(QIODevice::ReadOnly)) return {};
  const qint64 skipped = std::max<qint64>(0, file.size() - kLogTailBytes);
  file.seek(skipped);
  return (skipped > 0 ? "[The start is in " + qs(path.string()) + "]\n" : QString()) +
         QString::fromUtf8(file.readAll());
}

}  // namespace

Drawer::Drawer(Workspace& workspace)
    : workspace_(workspace), tabs_(new QTabBar), stack_(new QStackedWidget), log_(makeCodeView("Log")) {
  setObjectName("drawer");
  setAttribute(Qt::WA_StyledBackground);
  for (const char* title : {"Problems", "Selection", "Log"}) tabs_->addTab(title);
  tabs_->setExpanding(false);
  tabs_->setFocusPolicy(Qt::TabFocus);
  auto* list = new QWidget;
  problems_ = makeColumn(list, {16, 2, 16, 6}, 0);
  stack_->addWidget(makeScrolling(list));
  stack_->addWidget(new SelectionView(workspace));
  log_->setPlaceholderText("What the selected candidate prints appears here.");
  log_->setStyleSheet("padding-left: 12px");
  stack_->addWidget(log_);
  stack_->setMinimumHeight(30);
  QHBoxLayout* top = makeRow(nullptr, {6, 0, 0, 0});
  top->addWidget(tabs_);
  top->addStretch();
  QVBoxLayout* column = makeColumn(this, {}, 2);
  column->addLayout(top);
  column->addWidget(stack_, 1);

  connect(tabs_, &QTabBar::currentChanged, this, [this](int tab) {
    stack_->setCurrentIndex(tab);
    showLog();
    onFilled(tab != kProblems ? kLinesOfDetails : linesOfProblems_);
  });
  connect(&workspace.document, &StudyDocument::changed, this, &Drawer::showProblems);
  connect(&workspace.job, &JobDocument::changed, this, &Drawer::showProblems);
  connect(&workspace.run, &RunState::resultChanged, this, &Drawer::showProblems);
  connect(&workspace.run, &RunState::resultChanged, this, &Drawer::showLog);
  connect(&workspace.run, &RunState::progressed, this, &Drawer::showLog);
  connect(&workspace, &Workspace::selectionChanged, this, &Drawer::showLog);
  connect(&workspace.traces, &TraceState::selectionChanged, this, &Drawer::showSelection);
  connect(&workspace.traces, &TraceState::rangeChanged, this, &Drawer::showSelection);
  connect(&workspace, &Workspace::logWanted, this, [this] { tabs_->setCurrentIndex(kLog); });
  showProblems();
}

void Drawer::showEvent(QShowEvent* /*event*/) {
  QMetaObject::invokeMethod(this, &Drawer::showProblems, Qt::QueuedConnection);  // once the window has its size
}

void Drawer::showProblems() {
  clearLayout(problems_);
  int count = 0;
  const auto add = [&](Tone tone, const std::string& text, const std::vector<Action>& actions) {
    if (++count > kMaxProblemsListed) return;
    auto* notice = new Notice(Notice::Look::Plain);
    problems_->addWidget(notice);
    notice->set(tone, qs(text), {}, actions);
  };
  for (const bool inJob : {true, false}) {
    for (const Diagnostic& diagnostic : inJob ? workspace_.job.diagnostics() : workspace_.study().diagnostics) {
      std::vector<Action> actions;
      if (diagnostic.fix)
        actions.push_back({qs(diagnostic.fix->title), [this, diagnostic, inJob] { fix(diagnostic, inJob); }});
      actions.push_back({QString("Line %1").arg(std::max(1, diagnostic.span.line)),
                         [this, diagnostic, inJob] { goTo(diagnostic, inJob); }});
      const bool inCandidate = diagnostic.path.size() > 1 && lowered(diagnostic.path[0]) == "candidates";
      add(diagnostic.severity == Severity::Error ? Tone::Error : Tone::Warning,
          (inJob         ? workspace_.job.name() + ": "
           : inCandidate ? diagnostic.path[1] + ": "
                         : "") +
              diagnostic.message,
          actions);
    }
  }
  for (const Candidate& candidate : workspace_.study().candidates) {
    const CandidateResult* measured = workspace_.run.find(candidate.name);
    if (measured == nullptr || hasErrors(candidate.diagnostics) ||
        workspace_.run.isOutOfDate(workspace_.study(), candidate))
      continue;
    const Action showLog{"Show log", [this, name = candidate.name] {
                           workspace_.select(name);
                           tabs_->setCurrentIndex(kLog);
                         }};
    for (const Finding& finding : measured->findings) {
      add(toneOf(finding), candidate.name + ": " + finding.messageWithPlace() + " " + finding.fix,
          measured->log.empty() ? std::vector<Action>() : std::vector{showLog});
    }
  }
  if (count == 0) problems_->addWidget(makeLabel("No problems.", Tone::Muted));
  if (count > kMaxProblemsListed)
    problems_->addWidget(makeLabel(QString("and %1 more").arg(count - kMaxProblemsListed), Tone::Muted));
  problems_->addStretch();
  tabs_->setTabText(kProblems, count > 0 ? QString("Problems  %1").arg(count) : "Problems");
  linesOfProblems_ = count > 0 ? kLinesOfProblems : 0;
  // It does not shrink here, or it would jump with each key that makes and mends an error.
  if (count > 0 && tabs_->currentIndex() == kProblems) onFilled(linesOfProblems_);
}

void Drawer::fix(const Diagnostic& diagnostic, bool inJob) {
  if (!inJob) {
    workspace_.applyFix(*diagnostic.fix);
  } else if (workspace_.withJob([&](JobDocument& job) { job.apply(diagnostic.fix->edits); })) {
    goTo(diagnostic, true);  // the change is the user's to save
  }
}

void Drawer::goTo(const Diagnostic& diagnostic, bool inJob) {
  emit workspace_.pageWanted(Page::Settings);
  inJob ? emit workspace_.jobLineWanted(diagnostic.span.begin) : emit workspace_.lineWanted(diagnostic.span.begin);
}

void Drawer::goToNextProblem() {
  const Diagnostics& ofJob = workspace_.job.diagnostics();
  const Diagnostics& ofStudy = workspace_.study().diagnostics;
  tabs_->setCurrentIndex(kProblems);
  if (ofJob.empty() && ofStudy.empty()) return;
  const std::size_t index = nextProblem_++ % (ofJob.size() + ofStudy.size());
  index < ofJob.size() ? goTo(ofJob[index], true) : goTo(ofStudy[index - ofJob.size()], false);
}

void Drawer::showSelection() {
  if (workspace_.traces.selection() || workspace_.traces.range()) {
    tabs_->setCurrentIndex(kSelection);
  } else if (tabs_->currentIndex() == kSelection) {
    tabs_->setCurrentIndex(kProblems);
  }
}

void Drawer::showLog() {
  if (tabs_->currentIndex() != kLog) return;
  const CandidateResult* measured =
      workspace_.selected() != nullptr ? workspace_.run.find(workspace_.selected()->name) : nullptr;
  const auto file = measured != nullptr ? workspace_.run.folder().member(measured->log) : std::nullopt;
  const QString text = file ? tailOf(*file) : QString();
  if (text == logText_) return;
  log_->setPlainText(logText_ = text);
  log_->verticalScrollBar()->setValue(log_->verticalScrollBar()->maximum());
}

}  // namespace tb::ui
