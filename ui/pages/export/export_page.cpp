#include "ui/pages/export/export_page.h"

#include <QClipboard>
#include <QComboBox>
#include <QFileDialog>
#include <QGuiApplication>
#include <QLineEdit>
#include <QPlainTextEdit>
#include <QRegularExpression>

#include "ui/widgets/code_view.h"
#include "ui/widgets/notice.h"
#include "ui/widgets/parts.h"
#include "ui/widgets/segments.h"

namespace tb::ui {

ExportPage::ExportPage(Workspace& workspace)
    : workspace_(workspace),
      title_(makeTitle()),
      standing_(makeParagraph({}, Tone::Muted)),
      caution_(new Notice),
      target_(new QComboBox),
      format_(new Segments("Format", {"YAML", "JSON"})),
      file_(makeLineEdit("File", "Where to write")),
      preview_(makeCodeView("Preview")),
      usage_(makeCodeView("Usage")),
      write_(makeButton({})),
      outcome_(makeParagraph({}, Tone::Muted)) {
  highlightSyntax(preview_->document());
  for (QPlainTextEdit* view : {preview_, usage_}) view->setProperty("look", "panel");
  usage_->setFixedHeight(QFontMetrics(codeFont()).lineSpacing() * 5 + 40);

  QVBoxLayout* heading = makeColumn(nullptr, {}, 2);
  heading->addWidget(title_);
  heading->addWidget(standing_);
  QVBoxLayout* column = makeColumn(this, kPageMargins, 10);
  column->addLayout(heading);
  column->addWidget(caution_);
  column->addLayout(makeChoices());
  column->addWidget(preview_, 1);
  column->addLayout(makeActions());
  column->addSpacing(4);
  column->addWidget(makeSectionHeading("In your script"));
  column->addWidget(usage_);

  connect(&workspace, &Workspace::opened, this, [this] {
    // The example's folder is the installation's, and a result's is a record.
    const bool ownFolder = !workspace_.document.path().empty();
    const fs::path folder = ownFolder ? workspace_.document.folder() : fs::current_path();
    file_->setText(qs((folder / (format_->current() == 0 ? "config.yaml" : "config.json")).string()));
  });
  connect(file_, &QLineEdit::textChanged, this, [this](const QString& name) {
    if (name.endsWith(".json") || name.endsWith(".yaml") || name.endsWith(".yml"))
      format_->setCurrent(name.endsWith(".json") ? 1 : 0);
    display();
  });
  connect(format_, &Segments::chosen, this, [this](int index) {
    file_->setText(file_->text().replace(QRegularExpression(R"(\.(ya?ml|json)$)"), index == 0 ? ".yaml" : ".json"));
    display();
  });
  connect(target_, &QComboBox::activated, this, &ExportPage::display);
  connect(&workspace.document, &StudyDocument::changed, this, &ExportPage::display);
  connect(&workspace.run, &RunState::resultChanged, this, &ExportPage::display);
  connect(&workspace, &Workspace::selectionChanged, this, &ExportPage::display);
}

QLayout* ExportPage::makeChoices() {
  target_->setAccessibleName("Target");
  for (const Target& target : targets()) target_->addItem(qs(target.label));
  QPushButton* browse = makeButton("Browse…");
  connect(browse, &QPushButton::clicked, this, [this] {
    const QString chosen = QFileDialog::getSaveFileName(
        this, "Export to", file_->text(), "Settings (*.yaml *.yml *.json)", nullptr, QFileDialog::DontConfirmOverwrite);
    if (!chosen.isEmpty()) file_->setText(chosen);
  });
  QHBoxLayout* row = makeRow(nullptr, {0, 4, 0, 0});
  row->addWidget(target_);
  row->addWidget(format_);
  row->addWidget(file_, 1);
  row->addWidget(browse);
  return row;
}

QLayout* ExportPage::makeActions() {
  write_->setObjectName("write");
  connect(write_, &QPushButton::clicked, this, &ExportPage::write);
  QPushButton* copy = makeButton("Copy");
  connect(copy, &QPushButton::clicked, this, [this] {
    QGuiApplication::clipboard()->setText(qs(text_));
    outcome_->setText("Copied.");
  });
  QHBoxLayout* row = makeRow(nullptr);
  row->addWidget(write_);
  row->addWidget(copy);
  row->addWidget(outcome_, 1);
  return row;
}

fs::path ExportPage::destination() const {
  return file_->text().trimmed().toStdString();
}

void ExportPage::display() {
  const Candidate* candidate = workspace_.selected();
  setEnabled(candidate != nullptr);
  if (candidate == nullptr) return;
  const Study& study = workspace_.study();
  const Target& target = targets()[static_cast<std::size_t>(target_->currentIndex())];
  const bool otherWork = workspace_.run.measuredOtherWork(study);
  Provenance provenance =
      provenanceOf(candidate->name, candidate->settings, otherWork ? nullptr : workspace_.run.result());
  if (otherWork) provenance.caution = "The model, the workload or the baseline has changed since the last run.";

  const Diagnostic* error = workspace_.document.parses() ? firstError(candidate->diagnostics) : &*study.blocker;
  text_ = error != nullptr ? ""
                           : exportText(target, candidate->settings,
                                        format_->current() == 0 ? FileFormat::Yaml : FileFormat::Json, provenance);
  title_->setText("Export " + qs(candidate->name));
  const auto winner = workspace_.run.result() != nullptr ? workspace_.run.result()->winner : std::nullopt;
  const bool won = winner == candidate->name && provenance.caution.empty();
  standing_->setText(won                                   ? qs("The winner: " + provenance.lines.back())
                     : winner && winner != candidate->name ? qs("The last run's winner is " + *winner + ".")
                                                           : QString());
  standing_->setVisible(!standing_->text().isEmpty());
  if (error != nullptr) {
    caution_->set(Tone::Error, qs(error->message), {},
                  {{"Show settings", [this] { emit workspace_.pageWanted(Page::Settings); }}});
  } else {
    caution_->set(Tone::Warning, qs(provenance.caution));
  }
  if (preview_->toPlainText() != qs(text_)) preview_->setPlainText(qs(text_));
  const std::string name = destination().filename().string();
  usage_->setPlainText(qs(trimmed(target.usage(name, study.conditions.training()))));
  write_->setText(plainCaption((isFile(destination()) ? "Replace " : "Write ") + qs(elided(name, 40))));
  write_->setEnabled(error == nullptr && !name.empty());
  outcome_->clear();
}

void ExportPage::write() {
  try {
    writeExport(destination(), text_);
    display();
    outcome_->setText("Written to " + qs(fs::absolute(destination()).string()));
  } catch (const Error& error) {
    caution_->set(Tone::Error, error.what(), qs(error.remedy()));
  }
}

}  // namespace tb::ui
