#include "ui/shell/run_bar.h"

#include <QAction>
#include <QMenu>
#include <QProgressBar>
#include <QStatusBar>

#include "core/base/units.h"
#include "core/machines/submissions.h"
#include "core/settings/rules/model_rules.h"
#include "core/settings/sections/fine_tuning.h"
#include "ui/machines/machine_picker.h"
#include "ui/shell/run_menu.h"
#include "ui/state/candidate_summary.h"
#include "ui/widgets/parts.h"

namespace tb::ui {
namespace {

QString describeWork(const Workspace& workspace) {
  const Conditions& conditions = workspace.study().conditions;
  const auto& info = workspace.model.info();
  const auto size = [&](std::string_view key, const std::optional<std::int64_t>& own) {
    return conditions.valueAt(key).isNull() ? own : conditions.valueAt(key).integer();
  };
  const auto batch = size(keys::workload::batch_size, info ? info->batchSize : std::nullopt);
  const auto length = size(keys::workload::sequence_length, info ? info->sequenceLength : std::nullopt);
  Words parts{!workspace.study().isCommand() ? conditions.get(keys::workload::task)
              : info                         ? info->taskText()
                                             : "script"};
  if (const std::string label = modelReductionLabel(conditions); !label.empty()) parts.insert(parts.begin(), label);
  if (const Value& adapter = info ? info->adapter : conditions[keys::workload::adapter]; adapter.isMap())
    parts.push_back(adapterLabel(adapter));
  if (batch) parts.push_back(batchLabel(*batch, length, conditions));
  if (conditions.generating() && !workspace.study().isCommand())
    parts.push_back(std::to_string(conditions.get(keys::workload::new_tokens)) + " new tokens");
  const Capabilities& capabilities = workspace.document.capabilities();
  if (capabilities.probed) {
    const std::string device = capabilities.resolveDevice(conditions.get(keys::workload::device));
    const std::string name = capabilities.deviceName(device);
    parts.push_back(name.empty() ? device + " (not found)" : device == "cpu" ? "CPU" : name);
  }
  return qs(join(parts, " · "));
}

QString describeProgress(const RunState& run) {
  const Progress& progress = run.progress();
  if (!run.isRunning()) return {};
  Words parts{progress.phase};
  if (!progress.candidate.empty()) parts.push_back(elided(progress.candidate, 40));
  if (progress.total > 0)
    parts.push_back("round " + std::to_string(progress.done + 1) + " of at most " + std::to_string(progress.total));
  parts.push_back(formatClock(run.phaseSeconds()));
  if (const std::string left = run.timeLeft(); !left.empty()) parts.push_back(left);
  if (!progress.detail.empty()) parts.push_back(elided(progress.detail, 80));
  return capitalized(qs(join(parts, " · ")));
}

QString describeMachine(const Workspace& workspace) {
  const Capabilities& capabilities = workspace.document.capabilities();
  for (const Check& check : workspace.checks()) {
    if (check.state == Check::State::Broken) return qs(elided(check.detail, 100));
  }
  if (!capabilities.probed && workspace.checks().empty()) return "Looking for PyTorch…";
  const std::string devices = !capabilities.probed        ? "nodes not seen yet"
                              : capabilities.gpus.empty() ? "no GPU"
                                                          : "CUDA " + capabilities.cudaVersion + " · " +
                                                                counted(capabilities.gpus.size(), "GPU");
  return qs("torch " + capabilities.torchVersion + " · " + devices);
}

QPushButton* makeSubmittedRunsButton(Workspace& workspace) {
  QPushButton* button = makeButton({}, "link");
  button->setAccessibleName("Submitted runs");
  button->setFont(scaledFont(0.9));
  button->setMenu(new QMenu(button));
  offerSubmittedRuns(*button->menu(), workspace);
  const auto display = [&workspace, button] {
    const std::size_t count = workspace.run.isRunning() ? 0 : awaitedSubmissions().size();
    button->setText(qs(counted(count, "submitted run") + " to pick up"));
    button->setVisible(count > 0);
  };
  QObject::connect(&workspace.run, &RunState::resultChanged, button, display);
  QMetaObject::invokeMethod(button, display, Qt::QueuedConnection);  // once it has a parent
  button->hide();
  return button;
}

}  // namespace

QWidget* makeRunBar(Workspace& workspace, QAction* run, QAction* stop) {
  auto* bar = new QWidget;
  bar->setObjectName("header");
  QLabel* name = makeLabel();
  name->setFont(scaledFont(1.15, QFont::DemiBold));
  QLabel* work = makeLabel({}, Tone::Muted);
  QPushButton* button = makeButton({}, "filled");
  button->setObjectName("run");
  QHBoxLayout* row = makeRow(bar, {16, 4, 16, 9}, 12);
  row->addWidget(name);
  row->addWidget(work, 1);
  QPushButton* tune = makeButton("Tune…");
  tune->setToolTip("Search for the best settings within a time budget");
  QObject::connect(tune, &QPushButton::clicked, bar, [&workspace, bar] { askToTune(workspace, bar->window()); });
  QPushButton* picker = makeMachinePicker(workspace);
  QPushButton* resume = makeButton("Resume");
  resume->setToolTip("Pick up this run's job, or measure what it still lacks");
  QObject::connect(resume, &QPushButton::clicked, &workspace, &Workspace::resumeRun);
  row->addWidget(picker);
  row->addWidget(resume);
  row->addWidget(tune);
  row->addWidget(button);

  const auto display = [&workspace, name, work, picker, resume, tune, button, run, stop] {
    const bool hasStudy = workspace.document.isOpen();
    const bool running = workspace.run.isRunning();
    name->setText(
        qs(elided(hasStudy && workspace.study().model ? workspace.study().model->shortName() : workspace.name(), 60)));
    work->setText(hasStudy ? describeWork(workspace) : "trace");
    picker->setVisible(hasStudy);
    resume->setVisible(canResume(workspace));
    tune->setVisible(hasStudy && !running);
    button->setVisible(hasStudy);
    button->setText(running ? " Stop" : " Run all");
    button->setIcon(icon(running ? "stop" : "play", Tone::Surface));
    run->setEnabled(hasStudy && !running);
    stop->setEnabled(running);
  };
  QObject::connect(button, &QPushButton::clicked, bar,
                   [&workspace, run, stop] { (workspace.run.isRunning() ? stop : run)->trigger(); });
  QObject::connect(&workspace.document, &StudyDocument::changed, bar, display);
  QObject::connect(&workspace.model, &ModelState::changed, bar, display);
  QObject::connect(&workspace.run, &RunState::resultChanged, bar, display);
  QObject::connect(&workspace, &Workspace::opened, bar, display);
  display();
  return bar;
}

QStatusBar* makeStatusBar(Workspace& workspace) {
  auto* bar = new QStatusBar;
  bar->setSizeGripEnabled(false);
  bar->setContentsMargins(12, 0, 12, 0);
  QLabel* phase = makeLabel();
  QLabel* machine = makeLabel({}, Tone::Muted);
  for (QLabel* label : {phase, machine}) label->setFont(scaledFont(0.9));
  auto* rounds = new QProgressBar;
  rounds->setFixedWidth(160);
  rounds->setTextVisible(false);
  bar->addWidget(phase);
  bar->addWidget(rounds);
  bar->addPermanentWidget(makeSubmittedRunsButton(workspace));
  bar->addPermanentWidget(machine);

  const auto display = [&workspace, phase, machine, rounds] {
    const Progress& progress = workspace.run.progress();
    phase->setText(describeProgress(workspace.run));
    machine->setText(describeMachine(workspace));
    rounds->setVisible(progress.total > 0);
    rounds->setRange(0, std::max(1, progress.total));
    rounds->setValue(progress.done);
  };
  QObject::connect(&workspace.run, &RunState::progressed, bar, display);
  QObject::connect(&workspace, &Workspace::checksChanged, bar, display);
  display();
  return bar;
}

}  // namespace tb::ui
