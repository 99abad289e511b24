#include "ui/widgets/field_form.h"

#include <QApplication>
#include <QEvent>
#include <QToolButton>

#include "core/document/yaml.h"
#include "core/settings/rules/fine_tuning_rules.h"
#include "core/settings/rules/model_rules.h"
#include "core/settings/schema/lenient.h"
#include "ui/widgets/field_editor.h"
#include "ui/widgets/notice.h"
#include "ui/widgets/parts.h"

namespace tb::ui {
namespace {

constexpr int kMarkWidth = 12;
constexpr int kMaxNoticesForField = 5;

}  // namespace

FieldForm::FieldForm(const Fields& fields) {
  QVBoxLayout* column = makeColumn(this, {}, 4);
  QLabel* heading = nullptr;
  for (const Field& field : fields) {
    if (!field.inForm) continue;
    if (rows_.empty() || rows_.back().field->section() != field.section()) {
      heading = makeSectionHeading(qs(replaced(field.section(), '_', ' ')));
      heading->setContentsMargins(kMarkWidth, rows_.empty() ? 0 : 14, 0, 2);
      column->addWidget(heading);
    }
    Row& row = rows_.emplace_back(makeFieldRow(field));
    row.heading = heading;
    column->addWidget(row.widget);
  }
  connect(qApp, &QApplication::focusChanged, this, [this](QWidget*, QWidget* focused) {
    for (const Row& row : rows_) {
      if (focused != nullptr && row.widget->isAncestorOf(focused)) emit pointedAt(*row.field);
    }
  });
}

FieldForm::Row FieldForm::makeFieldRow(const Field& field) {
  Row row{.field = &field,
          .widget = new QWidget,
          .mark = makeLabel({}, Tone::Accent),
          .editor = FieldEditor::create(field, [this, &field](const Value& value) { emit edited(field, value); }),
          .reset = makeIconButton("reset", "Reset " + qs(field.label)),
          .notices = makeColumn(nullptr, {kMarkWidth, 0, 0, 0}, 4)};
  row.widget->setObjectName(qs(field.key));
  row.widget->installEventFilter(this);
  row.mark->setFixedWidth(kMarkWidth);
  row.mark->setFont(scaledFont(0.62));
  QLabel* label = makeLabel(qs(field.label));
  label->setFixedWidth(fontMetrics().horizontalAdvance("Sequence length") + 20);
  label->setToolTip(plainTip(qs(field.help + " " + defaultText(field))));
  for (QLabel* each : {row.mark, label}) each->setFixedHeight(fontMetrics().height() + 9);
  QSizePolicy keepsRoom = row.reset->sizePolicy();
  keepsRoom.setRetainSizeWhenHidden(true);
  row.reset->setSizePolicy(keepsRoom);
  connect(row.reset, &QToolButton::clicked, this, [this, &field] { emit edited(field, field.defaultValue); });

  QHBoxLayout* line = makeRow(nullptr, {}, 0);
  line->addWidget(row.mark, 0, Qt::AlignTop);
  line->addWidget(label, 0, Qt::AlignTop);
  line->addWidget(row.editor, 1);
  line->addSpacing(4);
  line->addWidget(row.reset);
  QVBoxLayout* column = makeColumn(row.widget, {}, 4);
  column->addLayout(line);
  column->addLayout(row.notices);
  return row;
}

void FieldForm::display(const FieldValues& values, const Study& study, const Path& where,
                        const Capabilities& capabilities) {
  for (Row& row : rows_) {
    Path path = where;
    for (std::string& key : row.field->path()) path.push_back(std::move(key));
    path = spelledPath(study.root, path);
    // A value that could not be read is shown as it was written, above its error.
    const Value* written = study.root.findPath(path);
    const bool unreadable = written != nullptr && !coerce(*row.field, *written);
    row.editor->display(
        unreadable && row.field->type != FieldType::ChoiceList ? *written : values.valueAt(row.field->key),
        capabilities);
    row.changed = unreadable || values.isChangedAt(row.field->key) || values.isSpelledOutAt(row.field->key);
    const bool isFoundOut = study.isCommand() && row.field->key == keys::workload::task;  // its default would mislead
    const bool mayGenerate = study.isCommand() && row.field->section() == "generation";
    row.applies = row.changed || mayGenerate ||
                  (appliesTo(*row.field, study.isCommand()) && isInPlay(*row.field, study.conditions) && !isFoundOut);
    row.mark->setText(row.changed ? "●" : "");
    row.reset->setVisible(row.changed);
    showFindings(row, study.diagnostics, path);
    showScriptSetting(row, values);
  }
  applyFilter();
}

void FieldForm::showFindings(const Row& row, const Diagnostics& diagnostics, const Path& path) {
  clearLayout(row.notices);
  for (const Diagnostic& diagnostic : diagnostics) {
    if (std::find(diagnostic.related.begin(), diagnostic.related.end(), path) != diagnostic.related.end())
      row.mark->setText("▲");
    if (!startsWith(diagnostic.path, path) || row.notices->count() == kMaxNoticesForField) continue;
    std::vector<Action> actions;
    if (diagnostic.fix)
      actions.push_back({qs(diagnostic.fix->title), [this, fix = *diagnostic.fix] { emit fixChosen(fix); }});
    auto* notice = new Notice;
    row.notices->addWidget(notice);
    notice->set(diagnostic.severity == Severity::Error ? Tone::Error : Tone::Warning, qs(diagnostic.message), {},
                actions);
    row.mark->setText("▲");
  }
}

void FieldForm::showScriptSetting(const Row& row, const FieldValues& values) {
  const Field& field = *row.field;
  const Value* own = own_.findPath(field.path());
  if (own == nullptr || values.isChangedAt(field.key)) return;
  auto* notice = new Notice(Notice::Look::Plain);
  row.notices->addWidget(notice);
  const QString value = qs(elided(toYamlLine(*own), 40));
  if (values.isSpelledOutAt(field.key)) return notice->set(Tone::Muted, "This turns off the script's " + value + ".");
  std::vector<Action> actions;
  if (field.type != FieldType::Mapping && field.key != keys::precision::weights &&
      field.key != keys::attention::implementation)
    actions.push_back({"Turn it off", [this, &field] { emit turnedOff(field); }});
  notice->set(Tone::Muted, "The script's " + value + " stays.", {}, actions);
}

void FieldForm::setFilter(const QString& text, bool changedOnly) {
  filter_ = text.trimmed();
  changedOnly_ = changedOnly;
  applyFilter();
}

void FieldForm::applyFilter() {
  const auto passes = [&](const Row& row) {
    return row.applies && (row.changed || !changedOnly_) &&
           qs(row.field->key + " " + row.field->label).contains(filter_, Qt::CaseInsensitive);
  };
  for (const Row& row : rows_) {
    row.widget->setVisible(passes(row));
    row.heading->setVisible(std::any_of(
        rows_.begin(), rows_.end(), [&](const Row& other) { return other.heading == row.heading && passes(other); }));
  }
}

bool FieldForm::eventFilter(QObject* watched, QEvent* event) {
  if (event->type() != QEvent::Enter) return false;
  for (const Row& row : rows_) {
    if (row.widget == watched) emit pointedAt(*row.field);
  }
  return false;
}

}  // namespace tb::ui
