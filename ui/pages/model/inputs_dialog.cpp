#include "ui/pages/model/inputs_dialog.h"

#include <QCompleter>
#include <QGridLayout>
#include <QLineEdit>
#include <QScrollArea>

#include "core/base/text.h"
#include "core/document/scalar.h"
#include "core/document/yaml.h"
#include "ui/widgets/notice.h"
#include "ui/widgets/parts.h"

namespace tb::ui {
namespace {

struct Column {
  const char* key;
  const char* title;
  int stretch;
};

enum ColumnIndex { kArgument, kShape, kDtype, kLow, kHigh };
constexpr std::array<Column, 5> kColumns{
    {{"name", "Name", 4}, {"shape", "Shape", 4}, {"dtype", "Dtype", 2}, {"low", "From", 2}, {"high", "Below", 2}}};

QString cellText(const Value& value) {
  if (!value.isList()) return value.isNull() ? QString() : qs(value.isText() ? value.text() : toYamlLine(value));
  Words sizes;
  for (const Value& size : value.items()) sizes.push_back(toYamlLine(size));
  return sizes.empty() ? "scalar" : qs(join(sizes, " × "));
}

/// Parses a cell. Text that cannot be parsed stays text, which validation then rejects.
Value cellValue(std::size_t column, const std::string& text) {
  if (column == kShape) return parseShape(text).value_or(text);
  if (column < kLow) return text;
  bool isNumber = false;
  const double number = qs(text).toDouble(&isNumber);
  const Value typed = typeScalar(text);
  return typed.isText() && isNumber ? Value(number) : typed;
}

QString hintFor(std::size_t column, const InputInfo* input) {
  if (input == nullptr) return column == kDtype ? "float32" : column == kShape ? "8 × 128" : "";
  if (column == kShape) return cellText(input->shape);
  if (column == kDtype) return qs(input->dtype);
  if (!input->least || !input->most) return {};
  if (contains(input->dtype, "float")) return QString::number(column == kLow ? *input->least : *input->most, 'g', 2);
  return QString::number(column == kLow ? *input->least : *input->most + 1, 'f', 0);
}

QPushButton* makePlainButton(const QString& text, const char* look = "") {
  QPushButton* button = makeButton(text, look);
  button->setAutoDefault(false);  // Enter applies, wherever the focus has been
  return button;
}

}  // namespace

InputsDialog::InputsDialog(const Value& written, std::vector<InputInfo> loaded, bool exported, QWidget* parent)
    : QDialog(parent),
      loaded_(std::move(loaded)),
      exported_(exported),
      area_(makeScrolling(new QWidget)),
      problem_(new Notice),
      apply_(makeButton("Apply", "filled")) {
  if (exported && !written.isNull() && arePositional(written)) loaded_.clear();
  InputSamples listed = inputSamples(written);
  if (listed.empty()) listed.emplace_back();
  for (const Value::List& specs : listed) {
    Sample& sample = samples_.emplace_back();
    for (const InputInfo& input : loaded_) sample.push_back({qs(input.name)});
    for (const Value& spec : specs) {
      auto row =
          std::ranges::find(sample, qs(spec["name"].text()), [](const Cells& cells) { return cells[kArgument]; });
      Cells& cells = row == sample.end() || spec["name"].isNull() ? sample.emplace_back() : *row;
      for (std::size_t column = 0; column < kColumns.size(); ++column)
        cells[column] = cellText(spec[kColumns[column].key]);
    }
    if (sample.empty()) sample.emplace_back();
  }

  QPushButton* add = makePlainButton("Add sample");
  QPushButton* reset = makePlainButton("Use the model's own");
  QPushButton* cancel = makePlainButton("Cancel");
  apply_->setDefault(true);
  reset->setEnabled(!written.isNull());
  connect(add, &QPushButton::clicked, this, &InputsDialog::addSample);
  connect(reset, &QPushButton::clicked, this, [this] {
    samples_.clear();
    accept();
  });
  connect(cancel, &QPushButton::clicked, this, &QDialog::reject);
  connect(apply_, &QPushButton::clicked, this, &QDialog::accept);
  QHBoxLayout* buttons = makeRow(nullptr);
  buttons->addWidget(add);
  buttons->addWidget(reset);
  buttons->addStretch();
  buttons->addWidget(cancel);
  buttons->addWidget(apply_);

  QVBoxLayout* column = makeColumn(this, kPageMargins, 10);
  column->addWidget(makeTitle("Inputs"));
  column->addWidget(
      makeParagraph("An empty cell keeps what the model has. With a range, values are drawn evenly from "
                    "it. With several samples, a step's time is their mean.",
                    Tone::Muted));
  column->addWidget(area_, 1);
  column->addWidget(problem_);
  column->addLayout(buttons);
  setWindowTitle("Inputs");
  resize(fontMetrics().height() * 44, fontMetrics().height() * 27);
  rebuild();
}

const InputInfo* InputsDialog::loadedInput(const QString& name) const {
  const auto found = std::ranges::find(loaded_, name.trimmed().toStdString(), &InputInfo::name);
  return found != loaded_.end() ? &*found : nullptr;
}

InputSamples InputsDialog::entries() const {
  InputSamples samples;
  for (const Sample& sample : samples_) {
    Value::List& specs = samples.emplace_back();
    for (const Cells& cells : sample) {
      Value spec;
      for (std::size_t column = 0; column < kColumns.size(); ++column) {
        const std::string text = cells[column].trimmed().toStdString();
        if (!text.empty()) spec.set(kColumns[column].key, cellValue(column, text));
      }
      const bool onlyNamed = spec.entries().size() == 1 && !spec["name"].isNull();
      if (!spec.isNull() && !onlyNamed) specs.push_back(std::move(spec));
    }
  }
  return samples;
}

Value InputsDialog::inputs() const {
  return inputsValue(entries());
}

void InputsDialog::addSample() {
  Sample& added = samples_.emplace_back(Sample(samples_.back()));
  // A sample that changes nothing would not be kept, so it starts with the first input's shape written out.
  if (!added.empty() && added.front()[kShape].isEmpty()) {
    if (const InputInfo* input = loadedInput(added.front()[kArgument])) added.front()[kShape] = cellText(input->shape);
  }
  rebuild();
}

void InputsDialog::rebuild() {
  auto* table = new QWidget;
  QVBoxLayout* outer = makeColumn(table);
  outer->addLayout(grid_ = new QGridLayout);
  outer->addStretch();
  grid_->setSpacing(6);
  for (int column = 0; const Column& each : kColumns) {
    grid_->addWidget(makeLabel(each.title, Tone::Muted), 0, column);
    grid_->setColumnStretch(column++, each.stretch);
  }
  for (std::size_t sample = 0; sample < samples_.size(); ++sample) {
    if (samples_.size() > 1)
      grid_->addWidget(makeSectionHeading(QString("Sample %1").arg(sample + 1)), grid_->rowCount(), 0);
    for (std::size_t index = 0; index < samples_[sample].size(); ++index) addInputRow(sample, index);
    QHBoxLayout* links = makeRow(nullptr, {0, 0, 0, 8});
    const auto addLink = [&](const char* title, auto change) {
      QPushButton* link = makePlainButton(title, "link");
      links->addWidget(link);
      connect(link, &QPushButton::clicked, this, [this, change] {
        change();
        rebuild();
      });
    };
    addLink("Add input", [this, sample] { samples_[sample].emplace_back(); });
    if (samples_.size() > 1)
      addLink("Remove sample", [this, sample] { samples_.erase(samples_.begin() + std::ptrdiff_t(sample)); });
    links->addStretch();
    grid_->addLayout(links, grid_->rowCount(), 0, 1, -1);
  }
  QWidget* old = area_->takeWidget();
  old->deleteLater();  // one of its buttons may be what called this
  area_->setWidget(table);
  table->setAutoFillBackground(false);
  validate();
}

void InputsDialog::addInputRow(std::size_t sample, std::size_t index) {
  const Cells& cells = samples_[sample][index];
  const InputInfo* input = loadedInput(cells[kArgument]);
  const int row = grid_->rowCount();
  for (std::size_t column = 0; column < kColumns.size(); ++column) {
    if (column == kArgument && input != nullptr) {
      grid_->addWidget(makeLabel(cells[kArgument]), row, kArgument);
      continue;
    }
    const QString name =
        QString("%1 of input %2 in sample %3").arg(kColumns[column].title).arg(index + 1).arg(sample + 1);
    QLineEdit* edit = makeLineEdit(name, column == kArgument && exported_ ? "By position" : hintFor(column, input));
    edit->setText(cells[column]);
    if (column == kDtype) {
      edit->setCompleter(new QCompleter(
          QStringList{"float32", "bfloat16", "float16", "float64", "int64", "int32", "uint8", "bool"}, edit));
    }
    connect(edit, &QLineEdit::textChanged, this, [this, sample, index, column](const QString& text) {
      samples_[sample][index][column] = text;
      validate();
    });
    grid_->addWidget(edit, row, static_cast<int>(column));
  }
}

void InputsDialog::validate() {
  const Value value = inputs();
  auto problem = problemWithInputs(value);
  if (!problem && !exported_ && !value.isNull() && arePositional(value)) problem = "Each input needs its name.";
  problem_->set(Tone::Error, qs(problem.value_or("")));
  apply_->setEnabled(!problem);
}

}  // namespace tb::ui
