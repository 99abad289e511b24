#include "ui/pages/settings/text_editor.h"

#include <QPainter>
#include <QTextBlock>
#include <QToolTip>

#include "ui/base/strings.h"
#include "ui/theme/theme.h"
#include "ui/widgets/code_view.h"
#include "ui/widgets/field_completer.h"

namespace tb::ui {
namespace {

constexpr int kGutterDigits = 6;

QColor colorOf(const Diagnostic& diagnostic) {
  return diagnostic.severity == Severity::Error ? colors().error : colors().warning;
}

}  // namespace

TextEditor::TextEditor(const QString& name, TextDocument& text, bool ours)
    : text_(text),
      ours_(ours),
      gutter_(new QWidget(this)),
      completer_(new FieldCompleter(this, [this](qsizetype typed, const QString& word) {
        QTextCursor cursor = textCursor();
        cursor.movePosition(QTextCursor::Left, QTextCursor::KeepAnchor, static_cast<int>(typed));
        cursor.insertText(word);
      })) {
  setObjectName(name);
  setAccessibleName(name);
  setDocument(text.textDocument());
  setFont(codeFont());
  document()->setDefaultFont(codeFont());
  setLineWrapMode(NoWrap);
  highlightSyntax(document());
  setViewportMargins(QFontMetrics(codeFont()).horizontalAdvance('0') * kGutterDigits, 0, 0, 0);
  gutter_->installEventFilter(this);
  connect(this, &QPlainTextEdit::updateRequest, gutter_, qOverload<>(&QWidget::update));
  connect(&text, &TextDocument::changed, this, &TextEditor::decorate);
  connect(&Theme::instance(), &Theme::changed, this, &TextEditor::decorate);
}

void TextEditor::goTo(std::size_t offset) {
  setFocus();
  setTextCursor(cursorOver(offset, offset));
  centerCursor();
}

void TextEditor::setMarkedText(const QTextCursor& range) {
  markedText_ = range;
  gutter_->update();
}

bool TextEditor::covers(const QTextCursor& range, int position) {
  return !range.isNull() && position >= range.selectionStart() && position <= range.selectionEnd();
}

QTextCursor TextEditor::cursorOver(std::size_t begin, std::size_t end) const {
  QTextCursor cursor(document());
  cursor.setPosition(text_.positionOf(begin));
  cursor.setPosition(text_.positionOf(end), QTextCursor::KeepAnchor);
  return cursor;
}

void TextEditor::decorate() {
  marks_.clear();
  QList<QTextEdit::ExtraSelection> underlines;
  for (const Diagnostic& diagnostic : text_.diagnostics()) {
    const std::size_t lineEnd = text_.text().find('\n', diagnostic.span.begin);
    QTextEdit::ExtraSelection underline{cursorOver(diagnostic.span.begin, std::min(diagnostic.span.end, lineEnd)), {}};
    underline.format.setUnderlineStyle(QTextCharFormat::WaveUnderline);
    underline.format.setUnderlineColor(colorOf(diagnostic));
    underline.format.setBackground(translucent(colorOf(diagnostic), 0.12));
    underlines.append(underline);
    marks_.emplace_back(underline.cursor, diagnostic);
  }
  setExtraSelections(underlines);
  gutter_->update();
}

void TextEditor::paintGutter() {
  QPainter painter(gutter_);
  painter.setFont(codeFont());
  for (QTextBlock block = firstVisibleBlock(); block.isValid(); block = block.next()) {
    const QRectF line = blockBoundingGeometry(block).translated(contentOffset());
    if (line.top() > gutter_->height()) break;
    painter.setPen(colors().faint);
    if (covers(markedText_, block.position()) || covers(markedText_, block.position() + block.length() - 1) ||
        (!markedText_.isNull() && block.contains(markedText_.selectionStart()))) {
      painter.fillRect(QRectF(0, line.top(), gutter_->width() - 4, line.height()), colors().selection);
      painter.setPen(colors().accent);
    }
    for (const auto& [range, diagnostic] : marks_) {
      if (!block.contains(range.selectionStart())) continue;
      painter.setPen(colorOf(diagnostic));
      painter.drawText(QRectF(4, line.top(), 20, line.height()), diagnostic.severity == Severity::Error ? "●" : "▲");
    }
    painter.drawText(QRectF(0, line.top(), gutter_->width() - 10, line.height()), Qt::AlignRight,
                     QString::number(block.blockNumber() + 1));
  }
}

void TextEditor::resizeEvent(QResizeEvent* event) {
  QPlainTextEdit::resizeEvent(event);
  gutter_->setGeometry(0, viewport()->y(), viewportMargins().left(), viewport()->height());
}

void TextEditor::keyPressEvent(QKeyEvent* event) {
  const bool newLine = event->key() == Qt::Key_Return || event->key() == Qt::Key_Enter;
  const bool indents =
      event->key() == Qt::Key_Tab && event->modifiers() == Qt::NoModifier && !textCursor().hasSelection();
  if (completer_->wants(*event) || (!indents && (event->key() == Qt::Key_Tab || event->key() == Qt::Key_Backtab))) {
    event->ignore();  // so that the list takes it, or the focus moves on
  } else if (indents) {
    insertPlainText("  ");  // YAML forbids tabs
  } else if (newLine) {
    const QString before = textCursor().block().text().left(textCursor().positionInBlock());
    const auto indent = std::find_if(before.begin(), before.end(), [](QChar c) { return c != ' '; }) - before.begin();
    insertPlainText("\n" + QString(indent + (before.trimmed().endsWith(':') ? 2 : 0), ' '));
    ensureCursorVisible();
  } else {
    QPlainTextEdit::keyPressEvent(event);
    const bool typed =
        !event->text().isEmpty() && (event->text().front().isPrint() || event->key() == Qt::Key_Backspace);
    completer_->offer(typed ? toPlainText().left(textCursor().position()) : QString(), text_.capabilities(), ours_,
                      cursorRect().translated(viewport()->pos()));
  }
}

bool TextEditor::viewportEvent(QEvent* event) {
  if (event->type() != QEvent::ToolTip) return QPlainTextEdit::viewportEvent(event);
  const auto& help = *static_cast<QHelpEvent*>(event);
  QStringList messages;
  for (const auto& [range, diagnostic] : marks_) {
    if (cursorForPosition(help.pos()).block().contains(range.selectionStart())) messages.append(qs(diagnostic.message));
  }
  QToolTip::showText(help.globalPos(), plainTip(messages.join('\n')), this);
  return true;
}

bool TextEditor::eventFilter(QObject* watched, QEvent* event) {
  if (watched != gutter_ || event->type() != QEvent::Paint) return QPlainTextEdit::eventFilter(watched, event);
  paintGutter();
  return true;
}

}  // namespace tb::ui
