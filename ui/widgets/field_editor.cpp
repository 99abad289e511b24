#include "ui/widgets/field_editor.h"

#include <QComboBox>
#include <QLineEdit>
#include <QStyledItemDelegate>
#include <QWheelEvent>

#include "core/document/parse.h"
#include "core/document/scalar.h"
#include "core/document/yaml.h"
#include "core/settings/schema/keys.h"
#include "core/settings/schema/lenient.h"
#include "ui/widgets/field_completer.h"
#include "ui/widgets/parts.h"
#include "ui/widgets/segments.h"

namespace tb::ui {
namespace {

class FlagEditor : public FieldEditor {
 public:
  FlagEditor(const Field& field, const Commit& commit) {
    QStringList labels{"Off", "On"};
    if (field.defaultValue.isNull()) {
      values_.insert(values_.begin(), Value());
      labels.prepend(qs(field.unsetLabel));
    }
    segments_ = new Segments(qs(field.label), labels);
    makeRow(this)->addWidget(segments_, 0, Qt::AlignLeft);
    connect(segments_, &Segments::chosen, this,
            [this, commit](int index) { commit(values_[static_cast<std::size_t>(index)]); });
  }

  void display(const Value& value, const Capabilities& /*capabilities*/) override {
    const auto found = std::find(values_.begin(), values_.end(), value);
    segments_->setCurrent(found != values_.end() ? static_cast<int>(found - values_.begin()) : 0);
  }

 private:
  Value::List values_{false, true};
  Segments* segments_;
};

/// A combo box that ignores the wheel, so that scrolling the form does not change a setting under the pointer.
class SteadyComboBox : public QComboBox {
 protected:
  void wheelEvent(QWheelEvent* event) override { event->ignore(); }
};

class ChoiceEditor : public FieldEditor {
 public:
  ChoiceEditor(const Field& field, const Commit& commit) : field_(field), box_(new SteadyComboBox) {
    box_->setAccessibleName(qs(field.label));
    box_->setFocusPolicy(Qt::StrongFocus);
    box_->setItemDelegate(new QStyledItemDelegate(box_));
    box_->setSizeAdjustPolicy(QComboBox::AdjustToMinimumContentsLengthWithIcon);
    makeRow(this)->addWidget(box_);
    connect(box_, &QComboBox::activated, this,
            [this, commit](int index) { commit(Value(values_[static_cast<std::size_t>(index)])); });
  }

  void display(const Value& value, const Capabilities& capabilities) override {
    const Words choices = choicesFor(capabilities);
    Value::List values(choices.begin(), choices.end());
    if (field_.defaultValue.isNull()) values.insert(values.begin(), Value());
    if (std::find(values.begin(), values.end(), value) == values.end()) values.push_back(value);
    QStringList labels;
    for (const Value& one : values) labels.append(label(one, capabilities));
    values_ = values;
    if (labels != labels_) {  // refilling would close the list while it is open
      box_->clear();
      box_->addItems(labels_ = labels);
    }
    box_->setCurrentIndex(static_cast<int>(std::find(values.begin(), values.end(), value) - values.begin()));
  }

 private:
  Words choicesFor(const Capabilities& capabilities) const {
    Words choices = field_.type == FieldType::Mode ? capabilities.modes : field_.choices;
    if (field_.type == FieldType::Backend) {
      choices = {"inductor", "aot_eager", "eager"};
      for (const std::string& backend : capabilities.backends) {
        if (!contains(choices, backend)) choices.push_back(backend);
      }
    }
    for (std::size_t gpu = 1; field_.type == FieldType::Device && gpu < capabilities.gpus.size(); ++gpu) {
      choices.push_back("cuda:" + std::to_string(gpu));
    }
    return choices;
  }

  QString label(const Value& value, const Capabilities& capabilities) const {
    if (value.isNull()) return qs(field_.unsetLabel);
    const QString name = qs(value.isText() ? value.text() : toYamlLine(value));
    if (!field_.supported && value != field_.defaultValue) return name + " (not in this version)";
    const bool needsGpu =
        value.text().starts_with("cuda") || value.text() == "reduce-overhead" || value.text() == "max-autotune";
    return needsGpu && capabilities.probed && capabilities.gpus.empty() ? name + " (needs a GPU)" : name;
  }

  const Field& field_;
  QComboBox* box_;
  Value::List values_;
  QStringList labels_;
};

/// Chips that remember the order in which they were chosen.
class ChoiceListEditor : public FieldEditor {
 public:
  ChoiceListEditor(const Field& field, const Commit& commit) : field_(field) {
    constexpr std::size_t kMaxInRow = 4;
    const std::size_t perRow = field.choices.size() > kMaxInRow ? (field.choices.size() + 2) / 3 : kMaxInRow;
    QVBoxLayout* column = makeColumn(this, {}, 4);
    QHBoxLayout* row = nullptr;
    for (const std::string& choice : field.choices) {
      if (chips_.size() % perRow == 0) {
        column->addLayout(row = makeRow(nullptr, {}, 4));
        row->addStretch();
      }
      QPushButton* chip = chips_.emplace_back(makeButton(qs(choice), "chip"));
      chip->setCheckable(true);
      chip->setAccessibleName(qs(field.label + ": " + choice));
      row->insertWidget(row->count() - 1, chip);
      connect(chip, &QPushButton::clicked, this, [this, choice, commit] {
        Words chosen = chosen_;
        if (std::erase(chosen, choice) == 0) chosen.push_back(choice);
        commit(chosen);
      });
    }
  }

  void display(const Value& value, const Capabilities& /*capabilities*/) override {
    chosen_ = value.texts();
    for (std::size_t i = 0; i < chips_.size(); ++i) {
      const auto place = std::find(chosen_.begin(), chosen_.end(), field_.choices[i]);
      const bool numbered = place != chosen_.end() && chosen_.size() > 1;
      chips_[i]->setChecked(place != chosen_.end());
      chips_[i]->setText((numbered ? QString::number(place - chosen_.begin() + 1) + " " : QString()) +
                         qs(field_.choices[i]));
    }
  }

 private:
  const Field& field_;
  std::vector<QPushButton*> chips_;
  Words chosen_;
};

class CompletingLineEdit : public QLineEdit {
 public:
  FieldCompleter* completer = nullptr;

 protected:
  /// Enter takes a word from the list, and must not also end the editing.
  void keyPressEvent(QKeyEvent* event) override {
    completer != nullptr && completer->wants(*event) ? event->ignore() : QLineEdit::keyPressEvent(event);
  }
};

class LineEditor : public FieldEditor {
 public:
  LineEditor(const Field& field, const Commit& commit) : field_(field), edit_(new CompletingLineEdit) {
    edit_->setObjectName(qs(field.label));
    edit_->setAccessibleName(qs(field.label));
    edit_->setPlaceholderText(qs(field.unsetLabel.empty() ? toYamlLine(field.defaultValue) : field.unsetLabel));
    makeRow(this)->addWidget(edit_);
    connect(edit_, &QLineEdit::editingFinished, this, [this, commit] {
      if (!edit_->isModified()) return;
      edit_->setModified(false);
      commit(typed());
    });
    if (field.key == keys::compile::options) completeOptions();
  }

  void display(const Value& value, const Capabilities& capabilities) override {
    capabilities_ = &capabilities;
    const QString text =
        value == field_.defaultValue ? QString() : qs(value.isText() ? value.text() : toYamlLine(value));
    if (edit_->isModified() || edit_->text() == text) return;  // the user is typing, or has just done so
    edit_->setText(text);
    edit_->setCursorPosition(0);
  }

 private:
  void completeOptions() {
    edit_->completer = new FieldCompleter(edit_, [this](qsizetype typed, const QString& word) {
      edit_->cursorBackward(true, static_cast<int>(typed));
      edit_->insert(word + ": ");
    });
    connect(edit_, &QLineEdit::textEdited, this, [this](const QString& text) {
      const QString before = text.left(edit_->cursorPosition());
      edit_->completer->offer((before.contains('{') ? "options: " : "options: {") + before, *capabilities_, true,
                              edit_->rect());
    });
  }

  Value typed() const {
    const std::string text = edit_->text().trimmed().toStdString();
    const Document document = parseDocument(text);
    const Value value = document.error ? Value(text) : document.root;
    return coerce(field_, value).value_or(value);
  }

  const Field& field_;
  CompletingLineEdit* edit_;
  const Capabilities* capabilities_ = &Capabilities::builtIn();
};

}  // namespace

FieldEditor* FieldEditor::create(const Field& field, const Commit& commit) {
  switch (field.type) {
    case FieldType::Flag: return new FlagEditor(field, commit);
    case FieldType::ChoiceList: return new ChoiceListEditor(field, commit);
    case FieldType::Choice:
    case FieldType::Backend:
    case FieldType::Mode:
    case FieldType::Device: return new ChoiceEditor(field, commit);
    default: return new LineEditor(field, commit);
  }
}

}  // namespace tb::ui
