#pragma once

#include <QObject>
#include <QStringList>

#include "ui/state/workspace.h"

namespace tb::ui {

/// The open and save commands, with their dialogs, the prompt about unsaved edits, and the recent list.
class FileActions : public QObject {
  Q_OBJECT

 public:
  FileActions(Workspace& workspace, QWidget* window);

  void open(const QString& argument);
  void openExample();
  void chooseModel();
  void chooseFile();
  void chooseFolder();
  void chooseTrace();
  bool save();
  bool saveAs();
  /// Whether the study may be replaced or closed; asks if it has edits or is being run.
  bool mayLeaveStudy();
  static QStringList recent();

 signals:
  void recentChanged(const QStringList& arguments);

 private:
  void remember(const QString& argument);
  bool saveJob();
  bool saveTo(const fs::path& path);

  Workspace& workspace_;
  QWidget* window_;
};

}  // namespace tb::ui
