#include "ui/pages/settings/study_editor.h"

#include <QPainter>
#include <QTextBlock>
#include <QToolTip>

#include "core/settings/field_reader.h"
#include "ui/theme/theme.h"
#include "ui/widgets/code_view.h"
#include "ui/widgets/strings.h"

namespace tb::ui {
namespace {

constexpr int kGutterDigits = 6;

QColor colorOf(const Diagnostic& diagnostic) {
  return diagnostic.severity == Severity::Error ? colors().error : colors().warning;
}

bool covers(const QTextCursor& range, int position) {
  return !range.isNull() && position >= range.selectionStart() && position <= range.selectionEnd();
}

}  // namespace

StudyEditor::StudyEditor(Workspace& workspace) : workspace_(workspace), gutter_(new QWidget(this)) {
  setObjectName("Study text");
  setAccessibleName("Study text");
  setDocument(workspace.document.textDocument());
  setFont(codeFont());
  document()->setDefaultFont(codeFont());
  setLineWrapMode(NoWrap);
  highlightSyntax(document());
  setViewportMargins(QFontMetrics(codeFont()).horizontalAdvance('0') * kGutterDigits, 0, 0, 0);
  gutter_->installEventFilter(this);
  connect(this, &QPlainTextEdit::updateRequest, gutter_, qOverload<>(&QWidget::update));
  connect(this, &QPlainTextEdit::cursorPositionChanged, this, &StudyEditor::selectCandidateAtCursor);
  connect(&workspace.document, &StudyDocument::changed, this, &StudyEditor::decorate);
  connect(&Theme::instance(), &Theme::changed, this, &StudyEditor::decorate);
  connect(&workspace, &Workspace::selectionChanged, this, &StudyEditor::revealSelected);
  connect(&workspace, &Workspace::lineWanted, this, [this](std::size_t offset) {
    setFocus();
    setTextCursor(cursorOver(offset, offset));
    selectCandidateAtCursor();
  });
}

QTextCursor StudyEditor::cursorOver(std::size_t begin, std::size_t end) const {
  QTextCursor cursor(document());
  cursor.setPosition(workspace_.document.positionOf(begin));
  cursor.setPosition(workspace_.document.positionOf(end), QTextCursor::KeepAnchor);
  return cursor;
}

QTextCursor StudyEditor::cursorOver(const std::string& candidate) const {
  const Value* written = findLeniently(workspace_.study().root, "candidates").find(candidate);
  return written != nullptr ? cursorOver(written->source().key.begin, written->source().span.end) : QTextCursor();
}

void StudyEditor::decorate() {
  selectedText_ = workspace_.selected() != nullptr ? cursorOver(workspace_.selected()->name) : QTextCursor();
  marks_.clear();
  QList<QTextEdit::ExtraSelection> underlines;
  for (const Diagnostic& diagnostic : workspace_.study().diagnostics) {
    const std::size_t lineEnd = workspace_.document.text().find('\n', diagnostic.span.begin);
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

void StudyEditor::revealSelected() {
  decorate();
  if (hasFocus() || selectedText_.isNull()) return;
  QTextCursor cursor = selectedText_;
  for (const int position : {selectedText_.selectionEnd(), selectedText_.selectionStart()}) {  // so that both ends show
    cursor.setPosition(position);
    setTextCursor(cursor);
  }
}

void StudyEditor::selectCandidateAtCursor() {
  if (!hasFocus() || workspace_.document.isTyping()) return;
  for (const Candidate& candidate : workspace_.study().candidates) {
    if (covers(cursorOver(candidate.name), textCursor().position())) {
      workspace_.select(candidate.name);
      return;
    }
  }
}

void StudyEditor::paintGutter() {
  QPainter painter(gutter_);
  painter.setFont(codeFont());
  for (QTextBlock block = firstVisibleBlock(); block.isValid(); block = block.next()) {
    const QRectF line = blockBoundingGeometry(block).translated(contentOffset());
    if (line.top() > gutter_->height()) break;
    painter.setPen(colors().faint);
    if (covers(selectedText_, block.position()) || covers(selectedText_, block.position() + block.length() - 1) ||
        (!selectedText_.isNull() && block.contains(selectedText_.selectionStart()))) {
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

void StudyEditor::resizeEvent(QResizeEvent* event) {
  QPlainTextEdit::resizeEvent(event);
  gutter_->setGeometry(0, viewport()->y(), viewportMargins().left(), viewport()->height());
}

void StudyEditor::keyPressEvent(QKeyEvent* event) {
  const bool newLine = event->key() == Qt::Key_Return || event->key() == Qt::Key_Enter;
  if (event->key() == Qt::Key_Tab && event->modifiers() == Qt::NoModifier && !textCursor().hasSelection()) {
    insertPlainText("  ");  // YAML forbids tabs
  } else if (event->key() == Qt::Key_Tab || event->key() == Qt::Key_Backtab) {
    event->ignore();  // so that the focus moves on
  } else if (newLine) {
    const QString before = textCursor().block().text().left(textCursor().positionInBlock());
    const auto indent = std::find_if(before.begin(), before.end(), [](QChar c) { return c != ' '; }) - before.begin();
    insertPlainText("\n" + QString(indent + (before.trimmed().endsWith(':') ? 2 : 0), ' '));
    ensureCursorVisible();
  } else {
    QPlainTextEdit::keyPressEvent(event);
  }
}

bool StudyEditor::viewportEvent(QEvent* event) {
  if (event->type() != QEvent::ToolTip) return QPlainTextEdit::viewportEvent(event);
  const auto& help = *static_cast<QHelpEvent*>(event);
  QStringList messages;
  for (const auto& [range, diagnostic] : marks_) {
    if (cursorForPosition(help.pos()).block().contains(range.selectionStart())) messages.append(qs(diagnostic.message));
  }
  QToolTip::showText(help.globalPos(), plainTip(messages.join('\n')), this);
  return true;
}

bool StudyEditor::eventFilter(QObject* watched, QEvent* event) {
  if (watched != gutter_ || event->type() != QEvent::Paint) return QPlainTextEdit::eventFilter(watched, event);
  paintGutter();
  return true;
}

}  // namespace tb::ui
