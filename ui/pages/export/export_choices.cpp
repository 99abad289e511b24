#include "ui/pages/export/export_choices.h"

#include <QFileDialog>
#include <QLineEdit>
#include <QStyledItemDelegate>

#include "core/base/error.h"
#include "core/document/text_file.h"
#include "core/targets/export.h"
#include "ui/widgets/parts.h"
#include "ui/widgets/release_box.h"
#include "ui/widgets/segments.h"

namespace tb::ui {
namespace {

// In the order of FileFormat.
const QStringList kFormats{"YAML", "JSON", "Flags", "Python"};
constexpr const char* kExtensions[] = {".yaml", ".json", ".args", ".py"};

QComboBox* makeBox(const QString& name) {
  auto* box = new QComboBox;
  box->setAccessibleName(name);
  box->setItemDelegate(new QStyledItemDelegate(box));
  box->setSizeAdjustPolicy(QComboBox::AdjustToContents);
  return box;
}

}  // namespace

ExportChoices::ExportChoices()
    : mode_(new Segments("Destination", {"New file", "Update"})),
      target_(makeBox("Target")),
      version_(new ReleaseBox),
      layout_(makeBox("Layout")),
      format_(new Segments("Format", kFormats)),
      file_(makeLineEdit("File", "The file to write, or to update in place")) {
  for (const Target& target : targets()) target_->addItem(qs(target.label));
  QPushButton* browse = makeButton("Browse…");
  QHBoxLayout* what = makeRow(nullptr);
  for (QWidget* widget : std::initializer_list<QWidget*>{target_, version_, layout_, format_}) what->addWidget(widget);
  what->addStretch();
  QHBoxLayout* where = makeRow(nullptr);
  where->addWidget(mode_);
  where->addWidget(file_, 1);
  where->addWidget(browse);
  QVBoxLayout* column = makeColumn(this, {0, 4, 0, 0}, 8);
  column->addLayout(what);
  column->addLayout(where);

  connect(browse, &QPushButton::clicked, this, &ExportChoices::browse);
  connect(target_, &QComboBox::activated, this, &ExportChoices::followTarget);
  connect(version_, &QComboBox::activated, this, &ExportChoices::settle);
  connect(layout_, &QComboBox::activated, this, &ExportChoices::settle);
  connect(format_, &Segments::chosen, this, &ExportChoices::settle);
  connect(file_, &QLineEdit::textEdited, this, &ExportChoices::followFile);
  connect(mode_, &Segments::chosen, this, [this] {
    if (std::exchange(wasUpdating_, updates()) == updates()) return;
    file_->setText(std::exchange(otherFile_, file_->text()));
    updates() ? followFile() : settle();
  });
  followTarget();
}

void ExportChoices::chooseNewFile(const fs::path& folder) {
  mode_->setCurrent(0);
  wasUpdating_ = false;
  otherFile_.clear();
  file_->setText(qs((folder / "config.yaml").string()));
  target_->setCurrentIndex(0);
  followTarget();
}

void ExportChoices::chooseUpdate(const fs::path& file, const Target& target, const std::string& version) {
  if (!std::exchange(wasUpdating_, true)) otherFile_ = file_->text();
  mode_->setCurrent(1);
  file_->setText(qs(file.string()));
  target_->setCurrentIndex(static_cast<int>(&target - targets().data()));
  version_->display(target, version);
  followTarget();
}

const Target& ExportChoices::target() const {
  return targets()[static_cast<std::size_t>(target_->currentIndex())];
}

std::string ExportChoices::version() const {
  return version_->version();
}

bool ExportChoices::updates() const {
  return mode_->current() == 1;
}

const Layout& ExportChoices::layout() const {
  return target().layouts[static_cast<std::size_t>(layout_->currentIndex())];
}

FileFormat ExportChoices::format() const {
  return static_cast<FileFormat>(format_->current());
}

fs::path ExportChoices::destination() const {
  return file_->text().trimmed().toStdString();
}

void ExportChoices::followTarget() {
  layout_->clear();
  for (const Layout& layout : target().layouts) layout_->addItem(qs(layout.label));
  version_->display(target(), version());
  settle();
}

void ExportChoices::followFile() {
  if (!updates()) {
    const auto named = formatOfName(destination());
    if (named && std::ranges::count(layout().formats, *named) > 0) format_->setCurrent(static_cast<int>(*named));
    emit changed();
    return;
  }
  try {
    target_->setCurrentIndex(static_cast<int>(&detectTarget(TextFile::read(destination()).text) - targets().data()));
    followTarget();
  } catch (const Error&) {
    settle();  // the page says why it cannot be read
  }
}

void ExportChoices::settle() {
  const std::vector<FileFormat>& formats = layout().formats;
  if (std::ranges::count(formats, format()) == 0) format_->setCurrent(static_cast<int>(formats.front()));
  for (QPushButton* button : format_->findChildren<QPushButton*>()) {
    button->setVisible(std::ranges::count(formats, static_cast<FileFormat>(kFormats.indexOf(button->text()))) > 0);
  }
  format_->setVisible(!updates() && formats.size() > 1);
  layout_->setVisible(!updates() && layout_->count() > 1);
  if (const auto named = formatOfName(destination()); !updates() && named && named != format()) {
    file_->setText(qs(destination().replace_extension(kExtensions[format_->current()]).string()));
  }
  emit changed();
}

void ExportChoices::browse() {
  const QString kinds = "Job files (*.yaml *.yml *.json *.sh *.args *.py);;All files (*)";
  const QString chosen = updates() ? QFileDialog::getOpenFileName(this, "Update", file_->text(), kinds)
                                   : QFileDialog::getSaveFileName(this, "Export to", file_->text(), kinds, nullptr,
                                                                  QFileDialog::DontConfirmOverwrite);
  if (chosen.isEmpty()) return;
  file_->setText(chosen);
  followFile();
}

}  // namespace tb::ui
