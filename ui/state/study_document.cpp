#include "ui/state/study_document.h"

#include <QPlainTextDocumentLayout>
#include <QTextCursor>
#include <QTextDocument>

#include "core/base/error.h"
#include "core/document/parse.h"
#include "core/settings/study_edits.h"
#include "ui/widgets/strings.h"

namespace tb::ui {

StudyDocument::StudyDocument() : document_(new QTextDocument(this)) {
  document_->setDocumentLayout(new QPlainTextDocumentLayout(document_));
  typingPause_.setSingleShot(true);
  typingPause_.setInterval(150);
  connect(document_, &QTextDocument::contentsChanged, &typingPause_, qOverload<>(&QTimer::start));
  connect(&typingPause_, &QTimer::timeout, this, &StudyDocument::settle);
}

void StudyDocument::load(TextFile file, fs::path path, fs::path folder) {
  file_ = std::move(file);
  textOnDisk_ = file_.text;
  path_ = std::move(path);
  folder_ = std::move(folder);
  study_ = {};
  document_->setPlainText(qs(file_.text));
  document_->setModified(false);
  validate();
}

void StudyDocument::save(const fs::path& path) {
  settle();
  const fs::path target = fs::absolute(path);
  TextFile saved = file_;
  if (study_.root.isMap()) saved.text = applyEdits(saved.text, prepareForSaving(study_, target.parent_path()));
  writeFile(target, saved.encoded());
  path_ = target;
  folder_ = target.parent_path();
  textOnDisk_ = saved.text;
  replaceText(saved.text);
  document_->setModified(false);
  validate();
}

bool StudyDocument::changedOnDisk() const {
  try {
    return isFile(path_) && TextFile::read(path_).text != textOnDisk_;
  } catch (const Error&) {
    return true;
  }
}

void StudyDocument::apply(const std::vector<Edit>& edits) {
  replaceText(applyEdits(typedText(), edits));
  validate();
}

void StudyDocument::undo() {
  document_->undo();
  settle();
}

void StudyDocument::redo() {
  document_->redo();
  settle();
}

void StudyDocument::settle() {
  if (isTyping()) validate();
}

void StudyDocument::setCapabilities(Capabilities capabilities) {
  capabilities_ = std::move(capabilities);
  validate();
}

bool StudyDocument::isModified() const {
  return document_->isModified();
}

int StudyDocument::positionOf(std::size_t offset) const {
  const auto position = static_cast<int>(qs(std::string_view(file_.text).substr(0, offset)).size());
  return std::min(position, document_->characterCount() - 1);
}

/// toPlainText() would also turn no-break spaces into spaces.
std::string StudyDocument::typedText() const {
  return document_->toRawText().replace(QChar::ParagraphSeparator, '\n').toStdString();
}

void StudyDocument::replaceText(const std::string& text) {
  const QString before = qs(typedText());
  const QString after = qs(text);
  if (before == after) return;
  const qsizetype head = std::mismatch(before.begin(), before.end(), after.begin(), after.end()).first - before.begin();
  const qsizetype tail =
      std::mismatch(before.rbegin(), before.rend() - head, after.rbegin(), after.rend() - head).first - before.rbegin();
  QTextCursor cursor(document_);
  cursor.beginEditBlock();
  cursor.setPosition(static_cast<int>(head));
  cursor.setPosition(static_cast<int>(before.size() - tail), QTextCursor::KeepAnchor);
  cursor.insertText(after.mid(head, after.size() - head - tail));
  cursor.endEditBlock();
}

void StudyDocument::validate() {
  if (isOpen()) {
    file_.text = typedText();
    Study study = readStudy(file_.text, folder_, capabilities_);
    parses_ = !study.root.isNull() || !parseDocument(file_.text).error;
    if (!parses_) {
      study.model = study_.model;
      study.conditions = study_.conditions;
      study.baseline = study_.baseline;
      study.candidates = study_.candidates;
    }
    study_ = std::move(study);
  }
  emit changed();
}

}  // namespace tb::ui
