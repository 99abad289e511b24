#pragma once

#include "ui/pages/settings/text_editor.h"
#include "ui/state/workspace.h"

namespace tb::ui {

/// The study's text, in which the cursor and the selected candidate follow each other.
class StudyEditor : public TextEditor {
 public:
  explicit StudyEditor(Workspace& workspace);

  /// Moves the cursor to this byte offset, and selects the candidate there.
  void goToCandidate(std::size_t offset);

 private:
  /// A cursor that spans the candidate's text; null if the text does not list the candidate.
  QTextCursor textOf(const std::string& candidate) const;
  void markSelected();
  void revealSelected();
  void selectCandidateAtCursor();

  Workspace& workspace_;
};

}  // namespace tb::ui
