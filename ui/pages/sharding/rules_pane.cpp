#include "ui/pages/sharding/rules_pane.h"

#include <QPlainTextEdit>

#include "core/base/units.h"
#include "core/document/parse.h"
#include "core/document/yaml.h"
#include "ui/pages/sharding/plan_tables.h"
#include "ui/widgets/cell_delegate.h"
#include "ui/widgets/code_view.h"
#include "ui/widgets/notice.h"
#include "ui/widgets/parts.h"

namespace tb::ui {
namespace {

constexpr int kPauseMs = 400;

/// Formats the rules as YAML, one a line. Patterns are in single quotes, where a backslash is literal.
std::string textOf(const Value& rules) {
  if (rules.items().empty()) return toYamlLine(rules) + "\n";
  std::string text;
  for (const Value& rule : rules.items()) {
    const bool quotable = rule.items().size() == 2 && rule.items()[0].isText() &&
                          printable(rule.items()[0].text()) == rule.items()[0].text();
    text += quotable
                ? "- ['" + join(split(rule.items()[0].text(), '\''), "''") + "', " + toYamlLine(rule.items()[1]) + "]\n"
                : "- " + toYamlLine(rule) + "\n";
  }
  return text;
}

}  // namespace

RulesPane::RulesPane(std::function<void(const Value&)> setRules)
    : setRules_(std::move(setRules)),
      origin_(makeParagraph({}, Tone::Muted)),
      reset_(makeButton("Use the defaults", "link")),
      editor_(makeCodeView("Partition rules")),
      counts_(new PlanTable("Parameters of each rule", {"Rule", ">Parameters"})),
      malformed_(new Notice(Notice::Look::Plain)) {
  editor_->setReadOnly(false);
  editor_->setTabChangesFocus(true);
  editor_->setProperty("look", "panel");
  highlightSyntax(editor_->document());
  counts_->setFixedWidth(fontMetrics().height() * 9);
  QHBoxLayout* top = makeRow(nullptr);
  top->addWidget(origin_, 1);
  top->addWidget(reset_);
  QHBoxLayout* body = makeRow(nullptr, {}, 12);
  body->addWidget(editor_, 1);
  body->addWidget(counts_);
  QVBoxLayout* column = makeColumn(this, {}, 6);
  column->addLayout(top);
  column->addLayout(body, 1);
  column->addWidget(malformed_);

  pause_.setSingleShot(true);
  pause_.setInterval(kPauseMs);
  connect(&pause_, &QTimer::timeout, this, &RulesPane::settle);
  connect(editor_->document(), &QTextDocument::modificationChanged, this, [this](bool modified) {
    if (modified) pause_.start();
  });
  connect(editor_, &QPlainTextEdit::cursorPositionChanged, this, [this] {
    if (editor_->document()->isModified()) pause_.start();
  });
  connect(reset_, &QPushButton::clicked, this, [this] {
    editor_->document()->setModified(false);
    shown_ = {};
    setRules_({});
  });
}

void RulesPane::settle() {
  if (!editor_->document()->isModified()) return;
  editor_->document()->setModified(false);
  const Document typed = parseDocument(editor_->toPlainText().toStdString());
  malformed_->set(Tone::Error, typed.error
                                   ? QString("Line %1: %2").arg(typed.error->span.line).arg(qs(typed.error->message))
                                   : QString());
  if (typed.error || typed.root == shown_) return;
  shown_ = typed.root.isNull() ? Value::list() : typed.root;  // or the defaults would return in the midst of typing
  setRules_(shown_);
}

void RulesPane::display(const sharding::Plan& plan) {
  const Value& given = plan.request.settings[keys::sharding::rules];
  const Value rules = given.isNull() ? sharding::toValue(plan.rules) : given;
  if (rules != shown_ && !editor_->document()->isModified()) {
    shown_ = rules;
    editor_->setPlainText(qs(textOf(rules)));
    editor_->document()->setModified(false);
    malformed_->set(Tone::Muted, {});
  }
  origin_->setText(given.isNull() ? "EasyDeL's layouts. Edit them to make them your own; the first match wins."
                                  : "Your rules replace the defaults. The first match wins.");
  reset_->setVisible(!given.isNull());
  counts_->clear();
  for (std::size_t rule = 0; rule < plan.parametersByRule.size(); ++rule) {
    const auto count = static_cast<std::int64_t>(plan.parametersByRule[rule]);
    QTreeWidgetItem* row = counts_->addRow({std::to_string(rule), count > 0 ? formatExactCount(count) : "none"});
    row->setToolTip(0, plainTip(qs(plan.rules[rule].pattern)));
    if (count == 0) row->setData(1, kToneRole, static_cast<int>(Tone::Warning));
  }
}

}  // namespace tb::ui
