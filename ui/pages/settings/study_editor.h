#pragma once

#include <QPlainTextEdit>

#include "ui/state/workspace.h"

namespace tb::ui {

/// The study's text, with line numbers, its findings underlined, and the selected candidate marked.
class StudyEditor : public QPlainTextEdit {
 public:
  explicit StudyEditor(Workspace& workspace);

 protected:
  void resizeEvent(QResizeEvent* event) override;
  void keyPressEvent(QKeyEvent* event) override;
  bool viewportEvent(QEvent* event) override;
  bool eventFilter(QObject* watched, QEvent* event) override;

 private:
  QTextCursor cursorOver(std::size_t begin, std::size_t end) const;
  /// Null if the text does not spell the candidate out.
  QTextCursor cursorOver(const std::string& candidate) const;
  void decorate();
  void revealSelected();
  void selectCandidateAtCursor();
  void paintGutter();

  Workspace& workspace_;
  QWidget* gutter_;
  QTextCursor selectedText_;
  std::vector<std::pair<QTextCursor, Diagnostic>> marks_;  // cursors follow the text while it is typed
};

}  // namespace tb::ui
