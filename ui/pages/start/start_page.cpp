#include "ui/pages/start/start_page.h"

#include <QFileDialog>
#include <QLineEdit>
#include <QScrollArea>

#include "ui/machines/machine_picker.h"
#include "ui/widgets/parts.h"

namespace tb::ui {
namespace {

constexpr int kWidth = 620;

}  // namespace

StartPage::StartPage(Workspace& workspace)
    : workspace_(workspace), recent_(makeColumn(nullptr, {}, 2)), checks_(makeColumn(nullptr, {}, 5)) {
  QLabel* name = makeLabel("tunebench");
  name->setFont(scaledFont(2.2, QFont::DemiBold));
  QHBoxLayout* brand = makeRow(nullptr, {}, 14);
  brand->addWidget(makeIconView(icon("tunebench"), 44));
  brand->addWidget(name, 1);
  QLabel* question = makeLabel("Which configuration should you ship, and why?", Tone::Muted);
  question->setFont(scaledFont(1.15));

  QLineEdit* model = makeLineEdit("Model to open",
                                  "A Hugging Face id such as distilbert/distilgpt2, timm:resnet18, a folder or a file");
  QPushButton* openModel = makeButton("Open model");
  model->setMinimumHeight(openModel->sizeHint().height());
  const auto open = [this, model] { workspace_.open(model->text().trimmed().toStdString()); };
  connect(model, &QLineEdit::returnPressed, this, open);
  connect(openModel, &QPushButton::clicked, this, open);
  QHBoxLayout* entry = makeRow(nullptr);
  entry->addWidget(model);
  entry->addWidget(openModel);

  QHBoxLayout* others = makeRow(nullptr);
  const auto addButton = [&](const char* title) {
    QPushButton* button = makeButton(title);
    others->addWidget(button);
    return button;
  };
  connect(addButton("Try the example"), &QPushButton::clicked, &workspace, &Workspace::openExample);
  connect(addButton("Open file…"), &QPushButton::clicked, this, &StartPage::fileWanted);
  connect(addButton("Open trace…"), &QPushButton::clicked, this, &StartPage::traceWanted);
  others->addWidget(makeLabel("or drop a job file here", Tone::Muted), 1);

  auto* card = new QWidget;
  card->setFixedWidth(kWidth);
  QVBoxLayout* column = makeColumn(card, {}, 10);
  column->addLayout(brand);
  column->addWidget(question);
  column->addSpacing(14);
  column->addLayout(makeCommandEntry());
  column->addSpacing(6);
  column->addLayout(entry);
  column->addLayout(others);
  column->addLayout(recent_);
  column->addSpacing(22);
  QHBoxLayout* machine = makeRow(nullptr);
  machine->addWidget(makeSectionHeading("Models run on"));
  machine->addWidget(makeMachinePicker(workspace));
  machine->addStretch();
  column->addLayout(machine);
  column->addLayout(checks_);
  column->addStretch();

  auto* content = new QWidget;
  makeRow(content, {24, 96, 24, 24})->addWidget(card);
  makeColumn(this)->addWidget(makeScrolling(content));
  connect(&workspace, &Workspace::checksChanged, this, &StartPage::showChecks);
  showChecks();
}

QLayout* StartPage::makeCommandEntry() {
  QLineEdit* command = makeLineEdit("Command to open", "Your job's command, such as python train.py --batch 16");
  QPushButton* openCommand = makeButton("Open command", "filled");
  command->setMinimumHeight(openCommand->sizeHint().height());
  const auto open = [this, command] { workspace_.openCommand(command->text().toStdString(), folder_); };
  connect(command, &QLineEdit::returnPressed, this, open);
  connect(openCommand, &QPushButton::clicked, this, open);

  QPushButton* folder = makeButton({}, "link");
  folder->setAccessibleName("Working folder");
  const auto show = [this, folder] {
    folder->setText(plainCaption(fontMetrics().elidedText(qs(folder_.string()), Qt::ElideMiddle, kWidth / 3)));
  };
  connect(folder, &QPushButton::clicked, this, [this, show] {
    const QString chosen = QFileDialog::getExistingDirectory(this, "Choose the command's folder", qs(folder_.string()));
    if (!chosen.isEmpty()) folder_ = chosen.toStdString();
    show();
  });
  show();

  QHBoxLayout* entry = makeRow(nullptr);
  entry->addWidget(command);
  entry->addWidget(openCommand);
  QHBoxLayout* where = makeRow(nullptr, {}, 0);
  where->addWidget(makeLabel("What it writes while it is measured is discarded. It runs in", Tone::Muted));
  where->addWidget(folder);
  where->addStretch();
  QVBoxLayout* column = makeColumn(nullptr, {}, 2);
  column->addLayout(entry);
  column->addLayout(where);
  return column;
}

void StartPage::setRecent(const QStringList& arguments) {
  clearLayout(recent_);
  if (arguments.isEmpty()) return;
  QLabel* heading = makeSectionHeading("Recent");
  heading->setContentsMargins(0, 22, 0, 6);
  recent_->addWidget(heading);
  for (const QString& argument : arguments) {
    QPushButton* link = makeButton(fontMetrics().elidedText(argument, Qt::ElideMiddle, kWidth - 24), "link");
    connect(link, &QPushButton::clicked, this, [this, argument] { workspace_.open(argument.toStdString()); });
    recent_->addWidget(link);
  }
}

void StartPage::showChecks() {
  clearLayout(checks_);
  if (workspace_.checks().empty()) checks_->addWidget(makeLabel("Looking for Python, PyTorch and a GPU…", Tone::Muted));
  for (const Check& check : workspace_.checks()) {
    const QIcon mark = check.state == Check::State::Ok        ? icon("check", Tone::Better)
                       : check.state == Check::State::Missing ? icon("minus", Tone::Warning)
                                                              : icon("error", Tone::Error);
    QLabel* name = makeLabel(qs(check.name));
    name->setFixedWidth(fontMetrics().horizontalAdvance("transformers") + 16);
    QHBoxLayout* row = makeRow(nullptr);
    checks_->addLayout(row);
    row->addWidget(makeIconView(mark), 0, Qt::AlignTop);
    row->addWidget(name, 0, Qt::AlignTop);
    row->addWidget(makeParagraph(qs(check.remedy.empty() ? check.detail : sentence(check.detail) + "\n" + check.remedy),
                                 Tone::Muted),
                   1);
  }
}

}  // namespace tb::ui
