#include "ui/machines/machine_dialog.h"

#include <QCheckBox>
#include <QComboBox>
#include <QDialog>
#include <QDialogButtonBox>
#include <QFile>
#include <QFormLayout>
#include <QLineEdit>
#include <QProcess>
#include <QRegularExpression>

#include "core/base/error.h"
#include "core/model/model_source.h"
#include "ui/widgets/notice.h"
#include "ui/widgets/parts.h"

namespace tb::ui {
namespace {

/// The hosts in ~/.ssh/config, as suggestions only: Include lines are not followed.
QStringList configuredHosts() {
  static const QRegularExpression kHostLine(R"(^\s*host[\s=]+([^#]*))", QRegularExpression::CaseInsensitiveOption);
  static const QRegularExpression kPattern("[*?!]");
  QStringList hosts;
  QFile config(qs(absolutePath("~/.ssh/config", "/").string()));
  for (const bool open = config.open(QIODevice::ReadOnly); open && !config.atEnd();)
    hosts += QProcess::splitCommand(kHostLine.match(QString::fromUtf8(config.readLine())).captured(1));
  hosts.removeIf([](const QString& host) { return host.contains(kPattern); });
  hosts.removeDuplicates();
  return hosts;
}

std::string textOf(const QLineEdit* field) {
  return field->text().trimmed().toStdString();
}

Words wordsOf(const QLineEdit* field) {
  Words words;
  for (const QString& word : QProcess::splitCommand(field->text())) words.push_back(word.toStdString());
  return words;
}

/// Quotes and joins words, as the inverse of wordsOf().
std::string lineOf(Words words) {
  for (std::string& word : words) {
    word = join(split(word, '"'), R"(""")");
    if (contains(word, " ")) word.insert(0, "\"").push_back('"');
  }
  return join(words, " ");
}

class MachineDialog : public QDialog {
 public:
  MachineDialog(const Placement& start, QWidget* window, std::function<void(const Placement&)> onChosen)
      : QDialog(window), onChosen_(std::move(onChosen)) {
    setAttribute(Qt::WA_DeleteOnClose);
    setWindowTitle("Machine");
    setMinimumWidth(540);
    form_->setContentsMargins(kPageMargins);
    form_->setSpacing(10);
    form_->addRow(makeParagraph(
        "Models run there through your own ssh, with its keys and configuration. That machine needs only Python and "
        "PyTorch.",
        Tone::Muted));
    host_->setEditable(true);
    host_->setAccessibleName("Host");
    host_->addItems(configuredHosts());
    host_->setCurrentText(qs(start.host));
    host_->lineEdit()->setPlaceholderText("user@host; empty if this is the login node");
    form_->addRow("Host", host_);
    python_ = addField("Python", "python3, or a path there such as ~/venv/bin/python", start.python);
    send_ = addField("Also send", "Files or folders that the model reads", lineOf(start.alsoSend));
    addSlurmFields(start.slurm);
    form_->addRow(problem_);

    auto* buttons = new QDialogButtonBox(QDialogButtonBox::Cancel);
    QPushButton* use = makeButton("Use this machine", "filled");
    buttons->addButton(use, QDialogButtonBox::AcceptRole);
    use->setDefault(true);
    form_->addRow(buttons);
    connect(buttons, &QDialogButtonBox::accepted, this, &MachineDialog::accept);
    connect(buttons, &QDialogButtonBox::rejected, this, &QDialog::reject);
  }

  void accept() override {
    try {
      const Placement chosen = placement();
      chosen.check();
      QDialog::accept();
      onChosen_(chosen);
    } catch (const Error& error) {
      problem_->set(Tone::Error, error.what(), qs(error.remedy()));
      // A window does not grow for wrapped text by itself. Queued, since the new labels are not shown yet.
      QMetaObject::invokeMethod(this, [this] { resize(width(), heightForWidth(width())); }, Qt::QueuedConnection);
    }
  }

 private:
  QLineEdit* addField(const QString& name, const QString& hint, const std::string& text) {
    QLineEdit* field = makeLineEdit(name, hint);
    field->setText(qs(text));
    form_->addRow(name, field);
    return field;
  }

  void addSlurmFields(const std::optional<SlurmOptions>& start) {
    const SlurmOptions given = start.value_or(SlurmOptions());
    form_->addRow(makeRule());
    form_->addRow(slurm_);
    partition_ = addField("Partition", "The cluster's default", given.partition);
    account_ = addField("Account", "Your default", given.account);
    gpus_ = addField("GPUs on a node", "One for each rank; or 4, h100:4, 0", given.gpus);
    nodes_ = addField("Nodes", "1", given.nodes == 1 ? "" : std::to_string(given.nodes));
    time_ = addField("Time limit", "Of one allocation, such as 2h", given.time);
    extra_ = addField("Extra arguments", "--mem=64G --constraint=nvlink", lineOf(given.extra));
    const auto enable = [this](bool on) {
      for (QLineEdit* field : {partition_, account_, gpus_, nodes_, time_, extra_}) {
        field->setEnabled(on);
        form_->labelForField(field)->setEnabled(on);
      }
    };
    connect(slurm_, &QCheckBox::toggled, this, enable);
    slurm_->setChecked(start.has_value());
    enable(start.has_value());
  }

  Placement placement() const {
    Placement chosen{textOf(host_->lineEdit()), textOf(python_)};
    for (const std::string& path : wordsOf(send_)) chosen.alsoSend.push_back(absolutePath(path, fs::current_path()));
    if (slurm_->isChecked()) {
      const std::int64_t nodes = textOf(nodes_).empty() ? 1 : nodes_->text().toLongLong();
      chosen.slurm = {textOf(partition_), textOf(account_), textOf(gpus_), textOf(time_), nodes, wordsOf(extra_)};
    }
    if (!chosen.isLocal()) return chosen;
    throw Error(Error::Kind::Usage, "usage", "No host is named.", "Name one, or choose Slurm on this machine.");
  }

  std::function<void(const Placement&)> onChosen_;
  QFormLayout* form_ = new QFormLayout(this);
  QComboBox* host_ = new QComboBox;
  QCheckBox* slurm_ = new QCheckBox("Submit runs to Slurm");
  Notice* problem_ = new Notice;
  QLineEdit* python_ = nullptr;
  QLineEdit* send_ = nullptr;
  QLineEdit* partition_ = nullptr;
  QLineEdit* account_ = nullptr;
  QLineEdit* gpus_ = nullptr;
  QLineEdit* nodes_ = nullptr;
  QLineEdit* time_ = nullptr;
  QLineEdit* extra_ = nullptr;
};

}  // namespace

void askForMachine(const Placement& start, QWidget* window, std::function<void(const Placement&)> onChosen) {
  (new MachineDialog(start, window, std::move(onChosen)))->open();
}

}  // namespace tb::ui
