#include "ui/widgets/code_view.h"

#include <QPlainTextEdit>
#include <QRegularExpression>
#include <QSyntaxHighlighter>

#include "ui/theme/theme.h"

namespace tb::ui {
namespace {

class Highlighter : public QSyntaxHighlighter {
 public:
  explicit Highlighter(QTextDocument* document) : QSyntaxHighlighter(document) {
    connect(&Theme::instance(), &Theme::changed, this, &QSyntaxHighlighter::rehighlight);
  }

 protected:
  void highlightBlock(const QString& text) override {
    // The groups: a comment, a key, a constant, and anything else, which is passed over whole.
    static const QRegularExpression kToken(
        R"re(((?:^|(?<=\s))#.*)|((?:"(?:[^"\\]|\\.)*+"|[\w.\-/]++)(?=\s*:(?:\s|$)))|((?:true|false|null|-?\d[\d.e+\-]*+)(?![\w.\-/]))|("(?:[^"\\]|\\.)*+"|[\w.\-/]++))re");
    const QColor byGroup[] = {colors().muted, colors().accent, colors().better, colors().text};
    for (const QRegularExpressionMatch& match : kToken.globalMatch(text)) {
      setFormat(static_cast<int>(match.capturedStart()), static_cast<int>(match.capturedLength()),
                byGroup[match.lastCapturedIndex() - 1]);
    }
  }
};

class DiffHighlighter : public Highlighter {
 public:
  using Highlighter::Highlighter;

 protected:
  void highlightBlock(const QString& text) override {
    const bool heading = currentBlock().blockNumber() < 2 || text.startsWith('@');
    const bool changes = !heading && (text.startsWith('+') || text.startsWith('-'));
    const QColor color = !changes ? colors().muted : text.startsWith('+') ? colors().better : colors().error;
    QTextCharFormat format;
    format.setForeground(heading || changes ? color : colors().text);
    if (changes) format.setBackground(translucent(color, 0.12));
    setFormat(0, static_cast<int>(text.size()), format);
  }
};

}  // namespace

void highlightSyntax(QTextDocument* document) {
  new Highlighter(document);
}

void highlightDiff(QTextDocument* document) {
  new DiffHighlighter(document);
}

QPlainTextEdit* makeCodeView(const QString& name) {
  auto* view = new QPlainTextEdit;
  view->setObjectName(name);
  view->setAccessibleName(name);
  view->setReadOnly(true);
  view->setFont(codeFont());
  return view;
}

}  // namespace tb::ui
