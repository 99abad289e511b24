#pragma once

class QPlainTextEdit;
class QString;
class QTextDocument;

namespace tb::ui {

/// Colours YAML or JSON in the document, for as long as that lives.
void highlightSyntax(QTextDocument* document);

/// The same for a unified diff.
void highlightDiff(QTextDocument* document);

/// Read-only text in the code font.
QPlainTextEdit* makeCodeView(const QString& name);

}  // namespace tb::ui
