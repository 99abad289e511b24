#pragma once

class QPlainTextEdit;
class QString;
class QTextDocument;

namespace tb::ui {

/// Highlights YAML or JSON syntax for the document's lifetime.
void highlightSyntax(QTextDocument* document);

/// The same for a unified diff.
void highlightDiff(QTextDocument* document);

/// Read-only text in the code font.
QPlainTextEdit* makeCodeView(const QString& name);

}  // namespace tb::ui
