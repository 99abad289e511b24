#include "ui/pages/model/model_page.h"

#include <QFileDialog>
#include <QLineEdit>
#include <QProgressBar>
#include <QScrollArea>

#include "core/base/units.h"
#include "core/document/scalar.h"
#include "core/measure/findings/failure_findings.h"
#include "core/measure/findings/loading_findings.h"
#include "core/model/download.h"
#include "core/report/script_outline.h"
#include "core/settings/rules/model_rules.h"
#include "core/settings/schema/field_reader.h"
#include "core/settings/schema/lenient.h"
#include "core/settings/sections/fine_tuning.h"
#include "core/settings/sections/study_files.h"
#include "core/settings/study/study_edits.h"
#include "ui/pages/model/adapter_form.h"
#include "ui/pages/model/inputs_dialog.h"
#include "ui/pages/model/module_view.h"
#include "ui/state/candidate_summary.h"
#include "ui/widgets/field_form.h"
#include "ui/widgets/parts.h"
#include "ui/widgets/placeholder.h"
#include "ui/widgets/step_parts.h"

namespace tb::ui {

ModelPage::ModelPage(Workspace& workspace)
    : workspace_(workspace),
      title_(makeTitle()),
      summary_(makeParagraph({}, Tone::Muted)),
      notes_(makeColumn(nullptr, {0, 6, 0, 0}, 4)),
      download_(makeLabel()),
      downloaded_(new QProgressBar),
      tree_(new ModuleView(workspace)),
      overview_(new Placeholder(makeOverview())),
      source_(makeLineEdit("Model", "Hugging Face id, timm:NAME, folder or file")),
      codeNote_(makeParagraph({}, Tone::Muted)),
      inputs_(makeColumn(nullptr, {12, 0, 28, 0}, 4)),
      form_(new FieldForm(studyFields())) {
  QHBoxLayout* row = makeRow(this, {}, 0);
  QVBoxLayout* main = makeColumn(nullptr);
  main->addWidget(overview_, 1);
  main->addWidget(makeDownloadStrip());
  row->addLayout(main, 1);
  row->addWidget(makeSidePanel());
  connect(form_, &FieldForm::edited, this, [this](const Field& field, const Value& value) {
    workspace_.edit([&](const Study& study) { return editCondition(study, field, value); });
  });
  connect(form_, &FieldForm::fixChosen, &workspace, &Workspace::applyFix);
  connect(source_, &QLineEdit::editingFinished, this, [this] {
    if (source_->isModified()) setSource(source_->text().trimmed());
  });
  connect(&workspace.document, &StudyDocument::changed, this, &ModelPage::showStudy);
  connect(&workspace.run, &RunState::resultChanged, this, [this] {
    if (!workspace_.model.info()) showWhyEmpty();
  });
  connect(&workspace.model, &ModelState::changed, this, &ModelPage::showModel);
  connect(&workspace.run, &RunState::progressed, this, &ModelPage::showDownload);
  connect(&workspace.run, &RunState::resultChanged, this, &ModelPage::showDownload);
}

QWidget* ModelPage::makeOverview() {
  auto* overview = new QWidget;
  QVBoxLayout* column = makeColumn(overview, kPageMargins, 2);
  column->addWidget(title_);
  column->addWidget(summary_);
  column->addLayout(notes_);
  column->addSpacing(10);
  column->addWidget(tree_, 1);
  return overview;
}

QWidget* ModelPage::makeDownloadStrip() {
  downloaded_->setAccessibleName("Download");
  downloaded_->setTextVisible(false);
  auto* strip = new QWidget;
  QVBoxLayout* column = makeColumn(strip, {kPageMargins.left(), 0, kPageMargins.right(), kPageMargins.bottom()}, 6);
  column->addWidget(download_);
  column->addWidget(downloaded_);
  strip->hide();
  return strip;
}

QWidget* ModelPage::makeSidePanel() {
  browse_ = makeButton("Browse…");
  connect(browse_, &QPushButton::clicked, this, [this] {
    const QString file = QFileDialog::getOpenFileName(
        this, "Choose a model", qs(workspace_.document.folder().string()),
        "Models (*.py config.json adapter_config.json *.pt *.pt2 *.safetensors *.index.json)");
    if (!file.isEmpty()) setSource(file);
  });
  QHBoxLayout* entry = makeRow(nullptr);
  entry->addWidget(source_);
  entry->addWidget(browse_);
  QVBoxLayout* source = makeColumn(nullptr, {12, 0, 28, 0}, 6);
  source->addWidget(makeSectionHeading("Source"));
  source->addLayout(entry);
  source->addWidget(codeNote_);

  auto* panel = new QWidget;
  QVBoxLayout* column = makeColumn(panel, {4, 24, 0, 16}, 18);
  column->addLayout(source);
  column->addLayout(inputs_);
  column->addWidget(new AdapterForm(workspace_));
  column->addWidget(form_);
  column->addStretch();
  QScrollArea* area = makeScrolling(panel);
  area->setFixedWidth(fontMetrics().height() * 20);
  area->setHorizontalScrollBarPolicy(Qt::ScrollBarAlwaysOff);
  return area;
}

void ModelPage::setSource(const QString& text) {
  source_->setModified(false);
  workspace_.edit([&](const Study& study) {
    const bool isCommand = !findLeniently(study.root, "command").isNull();
    return Edits{Edit::set(spelledPath(study.root, {isCommand ? "command" : "model"}), text.toStdString())};
  });
}

void ModelPage::editInputs() {
  const Study& study = workspace_.study();
  const bool exported = study.model && study.model->kind == ModelSource::Kind::Exported;
  auto* dialog =
      new InputsDialog(study.conditions[keys::workload::inputs], workspace_.model.lastInputs(), exported, this);
  dialog->setAttribute(Qt::WA_DeleteOnClose);
  connect(dialog, &QDialog::accepted, this, [this, dialog] {
    const Field& field = *findField(studyFields(), keys::workload::inputs);
    workspace_.edit([&](const Study& now) { return editCondition(now, field, dialog->inputs()); });
  });
  dialog->open();
}

void ModelPage::showCodeNote() {
  const Study& study = workspace_.study();
  Words notes;
  if (study.model && study.model->isCommand())
    notes.push_back("It runs in " + study.model->location + ".");
  else if (study.model && study.model->isCode())
    notes.push_back("Loading or measuring this model runs " + study.model->shortName() + ".");
  for (const StudyFile& file : studyFiles(study.conditions)) {
    if (file.key == keys::workload::loss) notes.push_back("Training it runs " + file.path.filename().string() + ".");
  }
  codeNote_->setVisible(!notes.empty());
  codeNote_->setText(qs(join(notes, " ")));
}

void ModelPage::showDownload() {
  const std::string& phase = workspace_.run.progress().phase;
  const bool downloading = workspace_.run.isRunning() && isDownloading(phase);
  download_->parentWidget()->setVisible(downloading);
  if (!downloading) return;
  const auto percent = downloadedPercent(phase);
  download_->setText(capitalized(qs(phase)));
  downloaded_->setRange(0, percent ? 100 : 0);
  downloaded_->setValue(percent.value_or(0));
}

void ModelPage::showStudy() {
  const Study& study = workspace_.study();
  const Value& written = findLeniently(study.root, "model");
  const Value& command = findLeniently(study.root, "command");
  const std::string text = study.isCommand()   ? study.model->command().text()
                           : !command.isNull() ? spelling(command)
                           : written.isNull()  ? ""
                                               : spelling(written);
  if (!source_->isModified()) source_->setText(qs(text));
  if (!source_->hasFocus()) source_->setCursorPosition(0);
  browse_->setVisible(command.isNull());
  showCodeNote();
  showInputs();
  for (QWidget* part : std::initializer_list<QWidget*>{source_, form_}) part->setEnabled(workspace_.document.parses());
  form_->display(study.conditionsAsWritten(), study, {}, workspace_.document.capabilities());
  if (!workspace_.model.info()) showWhyEmpty();
}

void ModelPage::showModel() {
  showInputs();
  if (const auto& info = workspace_.model.info()) {
    showInfo(*info);
    overview_->showContent();
  } else {
    showWhyEmpty();
  }
}

void ModelPage::showWhyEmpty() {
  const Study& study = workspace_.study();
  const ModelState& model = workspace_.model;
  const auto load = [this] { workspace_.model.load(workspace_.study()); };
  if (!study.model) {
    overview_->showMessage("There is no model to load", study.blocker ? qs(study.blocker->message) : QString());
  } else if (model.isLoading()) {
    overview_->showMessage("Loading " + qs(study.model->shortName()) + "…", "You can edit the settings meanwhile.");
  } else if (workspace_.run.isRunning()) {
    overview_->showMessage("A run is in progress", "Loading the model now would disturb the timing.");
  } else if (model.error() && !riskOfGoingOn(model.error()->code()).empty()) {
    overview_->showMessage(model.error()->what(), qs(riskOfGoingOn(model.error()->code())),
                           {study.isCommand() ? "Run unprotected" : "Trust and load", [this, load] {
                              workspace_.trustModel();
                              load();
                            }});
  } else if (model.error()) {
    overview_->showMessage(qs(study.model->shortName()) + " could not be loaded",
                           qs(model.error()->what() + ("\n" + model.error()->remedy())), {"Try again", load});
  } else {
    const bool isCode = study.model->isCode();
    overview_->showMessage(qs(study.model->shortName()) + " is not loaded",
                           isCode ? qs("Loading it runs " + study.model->absoluteName() + ".")
                                  : "Showing its modules downloads no weights.",
                           {"Load model", load});
  }
}

void ModelPage::showInfo(const ModelInfo& info) {
  title_->setText(qs(info.architecture));
  Words facts{info.taskText(), info.countText(formatCount(static_cast<double>(info.parameterCount))),
              formatBytes(static_cast<double>(info.parameterBytes))};
  if (!info.dtypes().empty()) facts.push_back(join(info.dtypes(), ", "));
  if (info.modules.empty()) facts = {"its modules and weights are compiled in"};
  if (!info.adapter.isNull()) facts.push_back(adapterLabel(info.adapter));
  const bool isPartlyTrained = info.trainableParameterCount != info.parameterCount && info.task != "weights";
  if (isPartlyTrained) facts.push_back(formatCount(static_cast<double>(info.trainableParameterCount)) + " trainable");
  summary_->setText(capitalized(qs(join(facts, " · "))));

  clearLayout(notes_);
  const auto addNote = [&](const std::string& message, const std::string& remedy) {
    auto* notice = new Notice;
    notes_->addWidget(notice);
    notice->set(Tone::Warning, qs(message), qs(remedy));
  };
  if (!info.script.isNull()) showScript(info.script);
  const Study& study = workspace_.study();
  if (!workspace_.model.isLoading()) {  // until then, the workload is ahead of what is shown
    for (const Finding& note : noteLoading(info, study.conditions)) addNote(note.message, note.fix);
  }
  if (study.blocker && study.blocker->code == kOnlyWeightsCode) addNote(study.blocker->message, {});

  tree_->display(info, isPartlyTrained);
}

void ModelPage::showScript(const Value& script) {
  Words lines = describeScript(script);
  for (const Value& model : script["models"].items()) {
    const auto calls = static_cast<std::size_t>(model["calls_per_step"].integer().value_or(0));
    lines.push_back(model["name"].text() + " is " + (model["trained"].isTrue() ? "" : "not ") + "trained, with " +
                    counted(calls, "call") + " a step.");
  }
  notes_->addWidget(makeParagraph(qs(join(lines, " "))));
  auto* parts = new SplitBars;
  parts->setAccessibleName("Parts of a step");
  notes_->addSpacing(8);
  notes_->addWidget(parts);
  parts->displayStacks({stackOfStep({}, script["parts_ms"])});
}

void ModelPage::showInputs() {
  clearLayout(inputs_);
  const Study& study = workspace_.study();
  if (!study.model || study.model->kind == ModelSource::Kind::Weights) return;
  const auto& info = workspace_.model.info();
  if (study.isCommand() && (!info || info->inputs.empty())) return;
  QPushButton* edit = makeButton("Edit…", "link");
  edit->setAccessibleName("Edit inputs");
  edit->setEnabled(workspace_.document.parses());
  connect(edit, &QPushButton::clicked, this, &ModelPage::editInputs);
  QHBoxLayout* heading = makeRow(nullptr);
  inputs_->addLayout(heading);
  const bool several = info && info->sampleCount > 1;
  heading->addWidget(
      makeSectionHeading(several ? QString("Inputs, in %1 samples (* varies)").arg(info->sampleCount) : "Inputs"), 1);
  heading->addWidget(edit);
  edit->setVisible(!study.isCommand());
  if (!info) return;
  if (info->inputs.empty())
    inputs_->addWidget(makeParagraph("No inputs are known. List them, or name a file.", Tone::Muted));
  for (const InputInfo& input : info->inputs) {
    QHBoxLayout* row = makeRow(nullptr);
    inputs_->addLayout(row);
    row->addWidget(makeParagraph(qs(input.name)), 1);
    row->addWidget(makeLabel(qs(input.shapeText())));
    row->addWidget(makeLabel(qs(input.dtype), Tone::Muted));
  }
}

}  // namespace tb::ui
