#include "ui/pages/settings/settings_page.h"

#include <QComboBox>
#include <QLineEdit>
#include <QScrollArea>
#include <QSplitter>
#include <QStackedWidget>
#include <QStyledItemDelegate>
#include <QTabBar>

#include "core/hardware/gpus.h"
#include "core/settings/study/study_edits.h"
#include "ui/pages/settings/job_pane.h"
#include "ui/pages/settings/study_editor.h"
#include "ui/widgets/field_form.h"
#include "ui/widgets/notice.h"
#include "ui/widgets/parts.h"

namespace tb::ui {

SettingsPage::SettingsPage(Workspace& workspace)
    : workspace_(workspace), form_(new FieldForm(settingsFields())), obstacle_(new Notice), gpu_(new QComboBox) {
  auto* splitter = new QSplitter;
  splitter->setHandleWidth(1);
  splitter->setChildrenCollapsible(false);
  splitter->addWidget(makeFormPane());
  splitter->addWidget(makeTextPane());
  splitter->setSizes({5200, 4800});
  makeColumn(this)->addWidget(splitter);

  connect(form_, &FieldForm::edited, this, [this](const Field& field, const Value& value) {
    const std::string candidate = workspace_.selected()->name;
    workspace_.edit([&](const Study& study) { return editSetting(study, candidate, field, value); });
  });
  connect(form_, &FieldForm::turnedOff, this, [this](const Field& field) {
    const std::string candidate = workspace_.selected()->name;
    workspace_.edit([&](const Study& study) { return turnOffSetting(study, candidate, field); });
  });
  connect(&workspace.model, &ModelState::changed, this, &SettingsPage::display);
  connect(form_, &FieldForm::fixChosen, &workspace, &Workspace::applyFix);
  connect(&workspace.document, &StudyDocument::changed, this, &SettingsPage::display);
  connect(&workspace, &Workspace::selectionChanged, this, &SettingsPage::display);
}

QWidget* SettingsPage::makeFormPane() {
  QLineEdit* filter = makeLineEdit("Filter settings", "Filter settings…");
  QPushButton* changedOnly = makeButton("Changed only", "chip");
  changedOnly->setCheckable(true);
  const auto applyFilter = [this, filter, changedOnly] { form_->setFilter(filter->text(), changedOnly->isChecked()); };
  connect(filter, &QLineEdit::textChanged, this, applyFilter);
  connect(changedOnly, &QPushButton::toggled, this, applyFilter);
  QHBoxLayout* tools = makeRow(nullptr);
  tools->addWidget(filter);
  tools->addWidget(changedOnly);
  tools->addWidget(gpu_);
  listGpus();
  QVBoxLayout* top = makeColumn(nullptr, {24, 14, 24, 8}, 8);
  top->addLayout(tools);
  top->addWidget(obstacle_);

  auto* content = new QWidget;
  QVBoxLayout* fields = makeColumn(content, {12, 8, 12, 16});
  fields->addWidget(form_);
  fields->addStretch();

  auto* pane = new QWidget;
  QVBoxLayout* column = makeColumn(pane);
  column->addLayout(top);
  column->addWidget(makeScrolling(content), 1);
  return pane;
}

QWidget* SettingsPage::makeTextPane() {
  QLabel* help = makeParagraph(
      "The form and this text are one document: either updates the other, and undo covers both.", Tone::Muted);
  help->setContentsMargins(16, 10, 16, 10);
  help->setAlignment(Qt::AlignTop);
  help->setFixedHeight(fontMetrics().lineSpacing() * 4 + 16);
  connect(form_, &FieldForm::pointedAt, this,
          [help](const Field& field) { help->setText(qs(field.key + "\n" + field.help + " " + defaultText(field))); });

  auto* studyPane = new QWidget;
  auto* editor = new StudyEditor(workspace_);
  QVBoxLayout* studyColumn = makeColumn(studyPane);
  studyColumn->addWidget(editor, 1);
  studyColumn->addWidget(makeRule());
  studyColumn->addWidget(help);
  auto* jobPane = new JobPane(workspace_);
  auto* texts = new QStackedWidget;
  texts->addWidget(studyPane);
  texts->addWidget(jobPane);

  auto* tabs = new QTabBar;
  tabs->setAccessibleName("Texts");
  tabs->setExpanding(false);
  tabs->setFocusPolicy(Qt::TabFocus);
  tabs->addTab("Study");
  tabs->addTab({});
  connect(tabs, &QTabBar::currentChanged, texts, &QStackedWidget::setCurrentIndex);
  connect(&workspace_.job, &JobDocument::changed, this, [this, tabs] {
    const JobDocument& job = workspace_.job;
    const bool opens = job.isOpen() && tabs->isHidden();
    tabs->setTabText(1, plainCaption(qs(elided(job.name(), 40))) + (job.isModified() ? " •" : ""));
    tabs->setVisible(job.isOpen());
    const bool hasNews = !job.diagnostics().empty() || !job.file().reading.unmodelled.empty();
    if (opens || !job.isOpen()) tabs->setCurrentIndex(opens && hasNews ? 1 : 0);
  });
  connect(&workspace_, &Workspace::lineWanted, this, [tabs, editor](std::size_t offset) {
    tabs->setCurrentIndex(0);
    editor->goToCandidate(offset);
  });
  connect(&workspace_, &Workspace::jobLineWanted, this, [tabs, jobPane](std::size_t offset) {
    tabs->setCurrentIndex(1);
    jobPane->goTo(offset);
  });

  auto* pane = new QWidget;
  QHBoxLayout* top = makeRow(nullptr, {6, 0, 0, 0});
  top->addWidget(tabs);
  top->addStretch();
  QVBoxLayout* column = makeColumn(pane, {}, 10);
  column->addLayout(top);
  column->addWidget(texts, 1);
  tabs->hide();
  return pane;
}

void SettingsPage::listGpus() {
  gpu_->setAccessibleName("Check for");
  gpu_->setToolTip("The GPU that settings are checked for. Runs still use this machine.");
  gpu_->setItemDelegate(new QStyledItemDelegate(gpu_));
  gpu_->addItem("For this machine");
  for (const Gpu& gpu : knownGpus()) gpu_->addItem(qs("For " + gpu.name));
  connect(gpu_, &QComboBox::activated, this, [this](int index) {
    workspace_.setGpu(index == 0 ? std::nullopt : std::optional(knownGpus()[static_cast<std::size_t>(index - 1)]));
  });
}

void SettingsPage::display() {
  const Candidate* candidate = workspace_.selected();
  const bool parses = workspace_.document.parses();
  form_->setEnabled(parses && candidate != nullptr);
  obstacle_->set(
      Tone::Error,
      parses ? QString()
             : QString("The form is on hold until line %1 is fixed.").arg(workspace_.study().blocker->span.line));
  if (candidate == nullptr) return;
  const auto& info = workspace_.model.info();
  const RunResult* result = workspace_.run.measuredOtherWork(workspace_.study()) ? nullptr : workspace_.run.result();
  form_->setScriptSettings(info ? info->script["settings"] : result != nullptr ? result->script["settings"] : Value());
  form_->display(candidate->settings, workspace_.study(), {"candidates", candidate->name},
                 workspace_.document.capabilities());
}

}  // namespace tb::ui
