#include "ui/shell/file_actions.h"

#include <QFileDialog>
#include <QInputDialog>
#include <QMessageBox>
#include <QSettings>

#include "core/workflows/file_kind.h"
#include "ui/base/strings.h"

namespace tb::ui {
namespace {

constexpr int kMaxRecent = 6;

int ask(QWidget* window, const QString& question, QMessageBox::StandardButtons buttons) {
  QMessageBox box(QMessageBox::Question, "tunebench", question, buttons | QMessageBox::Cancel, window);
  box.setTextFormat(Qt::PlainText);
  return box.exec();
}

/// Whether opening this would replace the study. A trace opens beside it, and an unreadable file does nothing.
bool replacesStudy(const QString& argument) {
  try {
    return kindOfFile(argument.toStdString()) != FileKind::Trace;
  } catch (const Error&) {
    return false;
  }
}

}  // namespace

FileActions::FileActions(Workspace& workspace, QWidget* window)
    : QObject(window), workspace_(workspace), window_(window) {
  connect(&workspace, &Workspace::opened, this, &FileActions::remember);
}

void FileActions::open(const QString& argument) {
  if (!argument.isEmpty() && (!replacesStudy(argument) || mayLeaveStudy())) workspace_.open(argument.toStdString());
}

void FileActions::openExample() {
  if (mayLeaveStudy()) workspace_.openExample();
}

void FileActions::chooseModel() {
  open(QInputDialog::getText(window_, "Open model", "A Hugging Face id, a folder, or a file.py[:function]").trimmed());
}

void FileActions::chooseFile() {
  open(QFileDialog::getOpenFileName(window_, "Open", {},
                                    "Studies, jobs, models, results and traces (*.yaml *.yml *.json *.sh *.py *.pt "
                                    "*.pt2 *.gz *.sqlite *.pickle);;All files (*)"));
}

void FileActions::chooseFolder() {
  open(QFileDialog::getExistingDirectory(window_, "Open a result, a model, or a trace for each rank"));
}

void FileActions::chooseTrace() {
  open(
      QFileDialog::getOpenFileName(window_, "Open trace", {}, "Traces (*.json *.gz *.sqlite *.pickle);;All files (*)"));
}

bool FileActions::save() {
  const StudyDocument& document = workspace_.document;
  if (workspace_.job.isModified()) {
    if (!saveJob()) return false;
    if (!document.isModified()) return true;
  }
  if (document.path().empty()) return saveAs();
  if (document.changedOnDisk() &&
      ask(window_, qs(workspace_.name()) + " has changed on disk since it was opened. Overwrite it?",
          QMessageBox::Yes) != QMessageBox::Yes) {
    return false;
  }
  return saveTo(fs::path(document.path()));
}

bool FileActions::saveJob() {
  return workspace_.withJob([](JobDocument& job) { job.save(); });
}

bool FileActions::saveAs() {
  const fs::path& current = workspace_.document.path();
  const fs::path suggestion = current.empty() ? fs::path(workspace_.name()).replace_extension(".yaml") : current;
  const QString chosen =
      QFileDialog::getSaveFileName(window_, "Save study", qs(suggestion.string()), "Studies (*.yaml *.yml *.json)");
  return !chosen.isEmpty() && saveTo(chosen.toStdString());
}

bool FileActions::saveTo(const fs::path& path) {
  if (!workspace_.save(path)) return false;
  remember(qs(workspace_.document.path().string()));
  return true;
}

bool FileActions::mayLeaveStudy() {
  if (workspace_.run.isRunning() && !workspace_.run.isSubmitted() &&
      ask(window_, "A run is in progress. Stop it? What has finished is kept.", QMessageBox::Yes) != QMessageBox::Yes)
    return false;
  const bool inStudy = workspace_.document.isModified();
  if (!inStudy && !workspace_.job.isModified()) return true;
  Words names;
  if (workspace_.job.isModified()) names.push_back(workspace_.job.name());
  if (inStudy) names.push_back(workspace_.name());
  const int answer =
      ask(window_, "Save the changes to " + qs(listed(names, "and")) + "?", QMessageBox::Save | QMessageBox::Discard);
  return answer == QMessageBox::Discard || (answer == QMessageBox::Save && save());
}

QStringList FileActions::recent() {
  return QSettings().value("recent").toStringList();
}

void FileActions::remember(const QString& argument) {
  if (argument.isEmpty()) return;
  QStringList arguments = recent();
  arguments.removeAll(argument);
  arguments.prepend(argument);
  QSettings().setValue("recent", arguments.mid(0, kMaxRecent));
  emit recentChanged(recent());
}

}  // namespace tb::ui
