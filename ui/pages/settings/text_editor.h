#pragma once

#include <QPlainTextEdit>

#include "ui/state/text_document.h"

namespace tb::ui {

class FieldCompleter;

/// A document's text, with line numbers, its findings underlined, and completion.
class TextEditor : public QPlainTextEdit {
 public:
  /// `ours` is true for a tunebench file, and false for a framework's.
  TextEditor(const QString& name, TextDocument& text, bool ours);

  /// Takes the focus, and moves the cursor to this byte offset.
  void goTo(std::size_t offset);

 protected:
  QTextCursor cursorOver(std::size_t begin, std::size_t end) const;
  /// Marks these lines in the gutter; a null cursor marks none.
  void setMarkedText(const QTextCursor& range);
  const QTextCursor& markedText() const { return markedText_; }
  static bool covers(const QTextCursor& range, int position);

  void resizeEvent(QResizeEvent* event) override;
  void keyPressEvent(QKeyEvent* event) override;
  bool viewportEvent(QEvent* event) override;
  bool eventFilter(QObject* watched, QEvent* event) override;

 private:
  void decorate();
  void paintGutter();

  TextDocument& text_;
  bool ours_;
  QWidget* gutter_;
  FieldCompleter* completer_;
  QTextCursor markedText_;
  std::vector<std::pair<QTextCursor, Diagnostic>> marks_;  // cursors follow the text while it is typed
};

}  // namespace tb::ui
