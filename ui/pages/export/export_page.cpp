#include "ui/pages/export/export_page.h"

#include <QClipboard>
#include <QGuiApplication>
#include <QPlainTextEdit>
#include <QScrollArea>

#include "core/document/diff.h"
#include "core/workflows/export_guard.h"
#include "core/workflows/script_usage.h"
#include "ui/pages/export/export_choices.h"
#include "ui/widgets/code_view.h"
#include "ui/widgets/notice.h"
#include "ui/widgets/parts.h"

namespace tb::ui {
namespace {

QLayout* makeOutcomeRow(const Outcome& outcome) {
  // In the order of Outcome::Status.
  constexpr std::tuple<const char*, Tone, const char*> kLooks[] = {{"check", Tone::Better, "Included"},
                                                                   {"info", Tone::Accent, "Translated"},
                                                                   {"error", Tone::Error, "Not supported"},
                                                                   {"minus", Tone::Muted, "Kept"}};
  const auto& [iconName, tone, status] = kLooks[static_cast<std::size_t>(outcome.status)];
  QVBoxLayout* text = makeColumn(nullptr);
  text->addWidget(makeParagraph(qs(outcome.key + ": " + shown(outcome.value))));
  const std::string& detail = outcome.detail;
  text->addWidget(makeParagraph(
      qs(status + (detail.starts_with("As ") ? " a" + detail.substr(1) : ". " + detail)).trimmed(), Tone::Muted));
  QHBoxLayout* row = makeRow(nullptr);
  row->addWidget(makeIconView(icon(iconName, tone)), 0, Qt::AlignTop);
  row->addLayout(text, 1);
  return row;
}

void setText(QPlainTextEdit* view, const std::string& text) {
  if (view->toPlainText() != qs(text)) view->setPlainText(qs(text));  // or it would scroll back
}

}  // namespace

ExportPage::ExportPage(Workspace& workspace)
    : workspace_(workspace),
      title_(makeTitle()),
      standing_(makeParagraph({}, Tone::Muted)),
      caution_(new Notice),
      obstacle_(new Notice),
      choices_(new ExportChoices),
      preview_(makeCodeView("Preview")),
      changes_(makeCodeView("Changes")),
      usageSection_(new QWidget),
      usage_(makeCodeView("Usage")),
      write_(makeButton({})),
      outcome_(makeParagraph({}, Tone::Muted)) {
  highlightSyntax(preview_->document());
  highlightDiff(changes_->document());
  changes_->setLineWrapMode(QPlainTextEdit::NoWrap);
  for (QPlainTextEdit* view : {preview_, changes_, usage_}) view->setProperty("look", "panel");
  connect(usage_, &QPlainTextEdit::textChanged, this, [this] {
    usage_->setFixedHeight(QFontMetrics(codeFont()).lineSpacing() * std::min(usage_->blockCount(), 5) + 40);
  });
  QVBoxLayout* usage = makeColumn(usageSection_, {0, 4, 0, 0}, 10);
  usage->addWidget(makeSectionHeading("In your job"));
  usage->addWidget(usage_);

  QVBoxLayout* heading = makeColumn(nullptr, {}, 2);
  heading->addWidget(title_);
  heading->addWidget(standing_);
  auto* content = new QWidget;
  QVBoxLayout* column = makeColumn(content, kPageMargins, 10);
  column->addLayout(heading);
  column->addWidget(caution_);
  column->addWidget(choices_);
  column->addLayout(makeBody(), 1);
  column->addWidget(obstacle_);
  column->addLayout(makeActions());
  column->addWidget(usageSection_);
  makeColumn(this)->addWidget(makeScrolling(content));

  connect(&workspace, &Workspace::opened, this, [this] {
    if (!workspace_.openedTrace().empty()) return;
    // The example's folder is the installation's, and a result's is a record.
    const JobDocument& job = workspace_.job;
    const bool ownFolder = !workspace_.document.path().empty() || job.isOpen();
    choices_->chooseNewFile(ownFolder ? workspace_.document.folder() : fs::current_path());
    if (job.isOpen() && !job.file().target->isCode)
      choices_->chooseUpdate(job.path(), *job.file().target, job.version());
  });
  connect(&workspace.job, &JobDocument::changed, this, [this] {
    const JobDocument& job = workspace_.job;
    if (job.isOpen() && choices_->updates() && choices_->destination() == job.path() && !isVisible()) {
      choices_->chooseUpdate(job.path(), *job.file().target, job.version());
    }
  });
  connect(choices_, &ExportChoices::changed, this, &ExportPage::display);
  connect(&workspace.document, &StudyDocument::changed, this, &ExportPage::display);
  connect(&workspace.run, &RunState::resultChanged, this, &ExportPage::display);
  connect(&workspace, &Workspace::selectionChanged, this, &ExportPage::display);
}

QLayout* ExportPage::makeBody() {
  auto* list = new QWidget;
  outcomes_ = makeColumn(list, {8, 0, 0, 0}, 8);
  QHBoxLayout* row = makeRow(nullptr);
  row->addWidget(preview_, 3);
  row->addWidget(changes_, 3);
  row->addWidget(makeScrolling(list), 2);
  return row;
}

QLayout* ExportPage::makeActions() {
  write_->setObjectName("write");
  connect(write_, &QPushButton::clicked, this, &ExportPage::write);
  QPushButton* copy = makeButton("Copy");
  connect(copy, &QPushButton::clicked, this, [this] {
    QGuiApplication::clipboard()->setText((choices_->updates() ? changes_ : preview_)->toPlainText());
    outcome_->setText("Copied.");
  });
  QHBoxLayout* row = makeRow(nullptr);
  row->addWidget(write_);
  row->addWidget(copy);
  row->addWidget(outcome_, 1);
  return row;
}

void ExportPage::showEvent(QShowEvent* /*event*/) {
  display();
}

JobContext ExportPage::context() const {
  const StudyDocument& document = workspace_.document;
  const fs::path file = choices_->destination();
  const bool isOpenJob = workspace_.job.isOpen() && file == workspace_.job.path();
  return {.capabilities = document.capabilities(),
          .folder = file.empty() ? document.folder() : fs::absolute(file).parent_path(),
          .assumptions = document.assumptions(),
          .release = choices_->target().findRelease(choices_->version()),
          .accelerate = isOpenJob ? workspace_.job.accelerate() : Value()};
}

Provenance ExportPage::provenance(const Candidate& candidate) const {
  const bool otherWork = workspace_.run.measuredOtherWork(workspace_.study());
  Provenance provenance = provenanceOf(candidate.name, candidate.settings,
                                       otherWork ? nullptr : workspace_.run.result(), choices_->target().name);
  if (otherWork) provenance.caution = "The model, the workload or the baseline has changed since the last run.";
  return provenance;
}

std::optional<Finding> ExportPage::objectionTo(const Candidate& candidate) const {
  const RunState& run = workspace_.run;
  const CandidateResult* measured = run.find(candidate.name);
  if (measured == nullptr || run.isOutOfDate(workspace_.study(), candidate)) return std::nullopt;
  const auto objection = objectionToExport(*run.result(), *measured);
  return objection || !choices_->updates() ? objection : objectionToJob(*run.result(), made_->file.reading);
}

void ExportPage::prepare(const Candidate& candidate) {
  const Study& study = workspace_.study();
  const ExportRequest chosen = chooseCandidate(study, candidate, provenance_);
  const fs::path file = choices_->destination();
  if (!choices_->updates()) {
    made_ = exportNew(chosen, choices_->target(),
                      {choices_->layout().name, choices_->format(),
                       study.model && !study.isCommand() ? study.model->absoluteName() : ""},
                      context());
    return;
  }
  if (file.empty()) throw Error(Error::Kind::Usage, "usage", "Choose the job file to update.", "");
  if (workspace_.job.isModified() && workspace_.isJobFile(file)) {
    throw Error(Error::Kind::Usage, "usage", workspace_.job.name() + " has edits that are not saved.",
                "Save or undo them first, on the Settings page.");
  }
  existing_ = TextFile::read(file);
  made_ = exportInto(chosen, choices_->target(), existing_.text, context());
}

void ExportPage::display() {
  const Candidate* candidate = workspace_.selected();
  setEnabled(candidate != nullptr);
  if (candidate == nullptr || !isVisible()) return;
  provenance_ = provenance(*candidate);
  title_->setText("Export " + qs(candidate->name));
  const auto winner = workspace_.run.result() != nullptr ? workspace_.run.result()->winner : std::nullopt;
  const bool won = winner == candidate->name && provenance_.caution.empty();
  standing_->setText(won                                   ? qs("The winner: " + provenance_.lines.back())
                     : winner && winner != candidate->name ? qs("The last run's winner is " + *winner + ".")
                                                           : QString());
  standing_->setVisible(!standing_->text().isEmpty());
  caution_->set(Tone::Warning, qs(provenance_.caution));
  obstacle_->set(Tone::Muted, {});
  made_.reset();
  objection_.reset();
  if (const Diagnostic* error =
          workspace_.document.parses() ? firstError(candidate->diagnostics) : &*workspace_.study().blocker) {
    obstacle_->set(Tone::Error, qs(error->message), {},
                   {{"Show settings", [this] { emit workspace_.pageWanted(Page::Settings); }}});
  } else {
    try {
      prepare(*candidate);
      objection_ = objectionTo(*candidate);
    } catch (const Error& failure) {
      obstacle_->set(choices_->destination().empty() ? Tone::Muted : Tone::Error, failure.what(), qs(failure.remedy()));
    }
  }
  showExport();
  showOutcomes();
}

void ExportPage::showExport() {
  const bool updates = choices_->updates();
  const fs::path file = choices_->destination();
  const std::string name = file.filename().string();
  const std::size_t changes = updates && made_ ? changedLineCount(existing_.text, made_->text) : 0;
  preview_->setVisible(!updates);
  changes_->setVisible(updates);
  changes_->setPlaceholderText(made_ ? "Nothing would change." : "");
  setText(updates ? changes_ : preview_, !made_    ? ""
                                         : updates ? unifiedDiff(existing_.text, made_->text, name)
                                                   : made_->text);
  usageSection_->setVisible(!updates && choices_->format() != FileFormat::Flags);
  const Study& study = workspace_.study();
  const Target& target = choices_->target();
  setText(usage_, std::string(trimmed(study.model && study.model->isCommand() && target.isOurs()
                                          ? scriptUsage(name, study.model->command())
                                          : target.usage(name, choices_->layout().name, study.conditions.training()))));

  const Words unsupported = made_ ? made_->unsupported() : Words();
  const bool blocked = !unsupported.empty() && unsupported != skipped_;
  if (blocked) {
    obstacle_->set(Tone::Error, qs(listed(unsupported, "and") + " cannot take effect in this job."), {},
                   {{unsupported.size() == 1 ? "Go on without it" : "Go on without them", [this, unsupported] {
                       skipped_ = unsupported;
                       display();
                     }}});
  }
  const bool objects = objection_ && objection_->message != overruled_;
  if (objects) {
    obstacle_->set(Tone::Error, qs(objection_->message), qs(objection_->fix), {{"Export anyway", [this] {
                                                                                  overruled_ = objection_->message;
                                                                                  display();
                                                                                }}});
  }
  const std::string act = !updates       ? (isFile(file) ? "Replace " : "Write ")
                          : changes == 0 ? "Update "
                                         : "Write " + counted(changes, "change") + " to ";
  write_->setText(plainCaption(qs(act + elided(name, 40)).trimmed()));
  write_->setEnabled(made_ && !blocked && !objects && !name.empty() && (!updates || changes > 0));
  outcome_->clear();
}

void ExportPage::showOutcomes() {
  clearLayout(outcomes_);
  if (!made_) return;
  outcomes_->addWidget(makeSectionHeading("Settings"));
  for (const Outcome& outcome : made_->outcomes) outcomes_->addLayout(makeOutcomeRow(outcome));
  if (made_->outcomes.empty())
    outcomes_->addWidget(makeParagraph(
        workspace_.study().isCommand() ? "All are the script's own." : "All are PyTorch's defaults.", Tone::Muted));
  outcomes_->addStretch();
}

void ExportPage::write() {
  const fs::path file = choices_->destination();
  try {
    if (choices_->updates()) {
      TextFile updated = existing_;
      updated.text = made_->text;
      updated.writeBack(file);
    } else {
      writeExport(file, *made_, provenance_, context());
    }
    if (workspace_.isJobFile(file) && !workspace_.job.isModified()) workspace_.reloadJob();
    skipped_.clear();
    overruled_.clear();
    display();
    outcome_->setText("Written to " + qs(fs::absolute(file).string()));
  } catch (const Error& error) {
    display();  // with the differences from the file as it is now
    obstacle_->set(Tone::Error, error.what(), qs(error.remedy()));
  }
}

}  // namespace tb::ui
