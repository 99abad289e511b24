#include "ui/pages/settings/study_editor.h"

#include "core/settings/schema/field_reader.h"

namespace tb::ui {

StudyEditor::StudyEditor(Workspace& workspace)
    : TextEditor("Study text", workspace.document, true), workspace_(workspace) {
  connect(this, &QPlainTextEdit::cursorPositionChanged, this, &StudyEditor::selectCandidateAtCursor);
  connect(&workspace.document, &StudyDocument::changed, this, &StudyEditor::markSelected);
  connect(&workspace, &Workspace::selectionChanged, this, &StudyEditor::revealSelected);
}

void StudyEditor::goToCandidate(std::size_t offset) {
  goTo(offset);
  selectCandidateAtCursor();
}

QTextCursor StudyEditor::textOf(const std::string& candidate) const {
  const Value* written = findLeniently(workspace_.study().root, "candidates").find(candidate);
  return written != nullptr ? cursorOver(written->source().key.begin, written->source().span.end) : QTextCursor();
}

void StudyEditor::markSelected() {
  setMarkedText(workspace_.selected() != nullptr ? textOf(workspace_.selected()->name) : QTextCursor());
}

void StudyEditor::revealSelected() {
  markSelected();
  if (hasFocus() || markedText().isNull()) return;
  QTextCursor cursor = markedText();
  for (const int position : {markedText().selectionEnd(), markedText().selectionStart()}) {  // so that both ends show
    cursor.setPosition(position);
    setTextCursor(cursor);
  }
}

void StudyEditor::selectCandidateAtCursor() {
  if (!hasFocus() || workspace_.document.isTyping()) return;
  for (const Candidate& candidate : workspace_.study().candidates) {
    if (covers(textOf(candidate.name), textCursor().position())) {
      workspace_.select(candidate.name);
      return;
    }
  }
}

}  // namespace tb::ui
