#include "ui/shell/run_menu.h"

#include <QComboBox>
#include <QDateTime>
#include <QDialogButtonBox>
#include <QDoubleSpinBox>
#include <QFileDialog>
#include <QFormLayout>
#include <QMenu>

#include "core/machines/submissions.h"
#include "core/measure/verdict/wording.h"
#include "core/report/report.h"
#include "core/results/history.h"
#include "ui/machines/machine_picker.h"
#include "ui/shell/file_actions.h"
#include "ui/widgets/parts.h"

namespace tb::ui {
namespace {

constexpr std::size_t kMaxRunsListed = 20;

/// Adds a spin box to the form. 0 stands for "No limit" unless `least` is above it.
QDoubleSpinBox* addNumber(QFormLayout& form, const QString& name, const QString& unit, double least, double value,
                          int decimals) {
  auto* box = new QDoubleSpinBox;
  box->setAccessibleName(name);
  box->setDecimals(decimals);
  box->setRange(least, 1e9);
  box->setValue(value);
  box->setSuffix(unit);
  box->setButtonSymbols(QAbstractSpinBox::NoButtons);
  if (least == 0) box->setSpecialValueText("No limit");
  form.addRow(name, box);
  return box;
}

void listPastRuns(QMenu& menu, Workspace& workspace) {
  menu.clear();
  const Study& study = workspace.study();
  for (const PastRun& run : study.model ? pastRuns(*study.model, kMaxRunsListed) : std::vector<PastRun>()) {
    const QString when = QLocale().toString(QDateTime::fromString(qs(run.result.startedAt), Qt::ISODate).toLocalTime(),
                                            QLocale::ShortFormat);
    const bool stale = !staleReasons(run.result, study, workspace.document.capabilities()).empty();
    menu.addAction(plainCaption(when + " · " + qs(elided(headline(run.result).title, 70)) + (stale ? " · stale" : "")),
                   &workspace, [&workspace, run] {
                     workspace.run.show(run.result, run.folder);
                     emit workspace.pageWanted(Page::Compare);
                   });
  }
  if (menu.isEmpty()) menu.addAction("No runs of this model")->setEnabled(false);
}

void pickUp(const fs::path& folder, Workspace& workspace, QWidget* window) {
  if (!window->findChild<FileActions*>()->mayLeaveStudy()) return;
  if (workspace.open(folder.string())) workspace.resumeRun();
}

void listSubmittedRuns(QMenu& menu, Workspace& workspace) {
  menu.clear();
  for (const Submission& one : awaitedSubmissions()) {
    const Words parts{elided(one.folder.filename().string(), 50), one.placement.label(), "job " + one.job};
    menu.addAction(plainCaption(qs(join(parts, " · "))), &workspace,
                   [&workspace, &menu, folder = one.folder] { pickUp(folder, workspace, windowOf(menu)); });
  }
  if (menu.isEmpty()) menu.addAction("None is waiting")->setEnabled(false);
}

void saveReport(Workspace& workspace, QWidget* window) {
  const RunResult result = *workspace.run.result();
  const ResultFolder folder = workspace.run.folder();
  const QString suggested = qs((folder.path() / "report.html").string());
  const QString file =
      QFileDialog::getSaveFileName(window, "Save report", suggested, "Web page (*.html);;Markdown (*.md)");
  try {
    if (!file.isEmpty())
      writeFile(file.toStdString(), file.endsWith(".md") ? markdownReport(result) : htmlReport(result, &folder));
  } catch (const Error& error) {
    emit workspace.problem(error);
  }
}

}  // namespace

void askToTune(Workspace& workspace, QWidget* window) {
  auto* dialog = new QDialog(window);
  dialog->setAttribute(Qt::WA_DeleteOnClose);
  dialog->setWindowTitle("Tune");
  dialog->setMinimumWidth(440);
  auto* form = new QFormLayout(dialog);
  form->setContentsMargins(kPageMargins);
  form->setSpacing(10);
  form->addRow(
      makeParagraph("Searches precision, attention, compile, CUDA graph and runtime settings, after this study's own "
                    "candidates. A search that was stopped goes on where it left off.",
                    Tone::Muted));
  QDoubleSpinBox* minutes = addNumber(*form, "Budget", " min", 1, SearchRequest().budgetSeconds / 60, 0);
  auto* goal = new QComboBox;
  goal->setAccessibleName("Objective");
  goal->addItems({"Shortest step", "Highest throughput, over batch sizes", "Least memory",
                  "Shortest job, compiling included"});  // as in Goal
  const Study& study = workspace.study();
  const RunResult* result = workspace.run.result();
  const bool generates =
      study.conditions.generating() || (study.isCommand() && result != nullptr && result->conditions.generating());
  if (generates) goal->addItems({"Shortest time to the first token", "Shortest time for each token"});
  form->addRow("Objective", goal);
  QDoubleSpinBox* steps = addNumber(*form, "Steps in the job", "", 1, 10'000, 0);
  QDoubleSpinBox* latency = addNumber(*form, "Longest step", " ms", 0, 0, 2);
  QDoubleSpinBox* firstToken = generates ? addNumber(*form, "Latest first token", " ms", 0, 0, 1) : nullptr;
  QDoubleSpinBox* token = generates ? addNumber(*form, "Longest token", " ms", 0, 0, 2) : nullptr;
  QDoubleSpinBox* memory = addNumber(*form, "Most memory", " GiB", 0, 0, 2);
  steps->setEnabled(false);
  QObject::connect(goal, &QComboBox::currentIndexChanged, steps,
                   [steps](int index) { steps->setEnabled(static_cast<Goal>(index) == Goal::TotalTime); });

  auto* buttons = new QDialogButtonBox(QDialogButtonBox::Cancel);
  buttons->addButton(makeButton("Start tuning", "filled"), QDialogButtonBox::AcceptRole);
  form->addRow(buttons);
  QObject::connect(buttons, &QDialogButtonBox::accepted, dialog, &QDialog::accept);
  QObject::connect(buttons, &QDialogButtonBox::rejected, dialog, &QDialog::reject);
  QObject::connect(dialog, &QDialog::accepted, &workspace, [=, &workspace] {
    Objective objective{static_cast<Goal>(goal->currentIndex())};
    if (steps->isEnabled()) objective.steps = static_cast<std::int64_t>(steps->value());
    if (latency->value() > 0) objective.mostLatencyMs = latency->value();
    if (generates && firstToken->value() > 0) objective.mostFirstTokenMs = firstToken->value();
    if (generates && token->value() > 0) objective.mostTokenMs = token->value();
    if (memory->value() > 0) objective.mostMemoryBytes = static_cast<std::int64_t>(memory->value() * 0x1p30);
    workspace.startSearch(objective, {minutes->value() * 60});
  });
  dialog->open();
}

bool canResume(const Workspace& workspace) {
  const RunResult* result = workspace.run.result();
  if (result == nullptr || workspace.run.isRunning()) return false;
  const auto submission = submissionFor(workspace.run.folder().path());
  return result->state != RunResult::State::Complete || (submission && submission->awaited);
}

void offerSubmittedRuns(QMenu& menu, Workspace& workspace) {
  QObject::connect(&menu, &QMenu::aboutToShow, &workspace, [&menu, &workspace] { listSubmittedRuns(menu, workspace); });
}

void addResultActions(QMenu& menu, Workspace& workspace) {
  offerMachines(*menu.addMenu("&Machine"), workspace);
  offerSubmittedRuns(*menu.addMenu("S&ubmitted runs"), workspace);
  QAction* resume = menu.addAction("R&esume", &workspace, &Workspace::resumeRun);
  menu.addSeparator();
  QMenu* past = menu.addMenu("&Past runs");
  past->setObjectName("Past runs");
  QObject::connect(past, &QMenu::aboutToShow, &workspace, [past, &workspace] { listPastRuns(*past, workspace); });
  QAction* report = menu.addAction("Save re&port…", &workspace,
                                   [&workspace, &menu] { saveReport(workspace, menu.parentWidget()->window()); });
  QObject::connect(&menu, &QMenu::aboutToShow, &workspace, [resume, past, report, &workspace] {
    resume->setEnabled(canResume(workspace));
    past->setEnabled(workspace.document.isOpen() && !workspace.run.isRunning());
    report->setEnabled(workspace.run.result() != nullptr);
  });
}

}  // namespace tb::ui
