#include "ui/state/text_document.h"

#include <QPlainTextDocumentLayout>
#include <QTextCursor>
#include <QTextDocument>

#include "ui/base/strings.h"

namespace tb::ui {

TextDocument::TextDocument() : document_(new QTextDocument(this)) {
  document_->setDocumentLayout(new QPlainTextDocumentLayout(document_));
  typingPause_.setSingleShot(true);
  typingPause_.setInterval(150);
  connect(document_, &QTextDocument::contentsChanged, &typingPause_, qOverload<>(&QTimer::start));
  connect(&typingPause_, &QTimer::timeout, this, &TextDocument::settle);
}

void TextDocument::start(TextFile file, fs::path path, fs::path folder) {
  file_ = std::move(file);
  path_ = std::move(path);
  folder_ = std::move(folder);
  document_->setPlainText(qs(file_.text));
  document_->setModified(false);
  validate();
}

void TextDocument::markSaved(TextFile file, fs::path path) {
  replaceText(file.text);
  file_ = std::move(file);
  path_ = std::move(path);
  folder_ = path_.parent_path();
  document_->setModified(false);
  validate();
}

void TextDocument::apply(const std::vector<Edit>& edits) {
  replace(applyEdits(typedText(), edits, dialect()));
}

void TextDocument::replace(const std::string& text) {
  replaceText(text);
  validate();
}

void TextDocument::reload() {
  markSaved(TextFile::read(path_), path_);
}

void TextDocument::undo() {
  document_->undo();
  settle();
}

void TextDocument::redo() {
  document_->redo();
  settle();
}

void TextDocument::settle() {
  if (isTyping()) validate();
}

void TextDocument::setCapabilities(Capabilities capabilities) {
  capabilities_ = std::move(capabilities);
  validate();
}

void TextDocument::setAssumptions(Assumptions assumptions) {
  assumptions_ = std::move(assumptions);
  validate();
}

bool TextDocument::isModified() const {
  return document_->isModified();
}

int TextDocument::positionOf(std::size_t offset) const {
  const auto position = static_cast<int>(qs(std::string_view(file_.text).substr(0, offset)).size());
  return std::min(position, document_->characterCount() - 1);
}

/// Avoids toPlainText(), which would also turn no-break spaces into spaces.
std::string TextDocument::typedText() const {
  return document_->toRawText().replace(QChar::ParagraphSeparator, '\n').toStdString();
}

void TextDocument::replaceText(const std::string& text) {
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

void TextDocument::validate() {
  if (isOpen()) {
    file_.text = typedText();
    read();
  }
  emit changed();
}

}  // namespace tb::ui
