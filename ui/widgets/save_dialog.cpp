#include "ui/widgets/save_dialog.h"

#include <QFileDialog>

namespace tb::ui {

std::optional<std::filesystem::path> askWhereToSave(QWidget* parent, const QString& title, const QString& stem,
                                                    const QStringList& extensions) {
  QStringList filters;
  for (const QString& extension : extensions) filters << extension.toUpper() + " (*." + extension + ")";
  QFileDialog dialog(parent, title);
  dialog.setAcceptMode(QFileDialog::AcceptSave);
  dialog.setNameFilters(filters);
  dialog.setDefaultSuffix(extensions.front());
  dialog.selectFile(stem + "." + extensions.front());
  QObject::connect(&dialog, &QFileDialog::filterSelected, &dialog,
                   [&](const QString& filter) { dialog.setDefaultSuffix(extensions.value(filters.indexOf(filter))); });
  if (dialog.exec() != QDialog::Accepted) return std::nullopt;
  return dialog.selectedFiles().front().toStdString();
}

}  // namespace tb::ui
