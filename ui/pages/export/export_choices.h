#pragma once

#include <QWidget>

#include "core/targets/target.h"

class QComboBox;
class QLineEdit;

namespace tb::ui {

class ReleaseBox;
class Segments;

/// The export form: the target framework, and a new file or one to update.
class ExportChoices : public QWidget {
  Q_OBJECT

 public:
  ExportChoices();

  /// Resets the form to a new settings file in this folder.
  void chooseNewFile(const fs::path& folder);
  void chooseUpdate(const fs::path& file, const Target& target, const std::string& version);

  const Target& target() const;
  std::string version() const;
  bool updates() const;
  const Layout& layout() const;
  FileFormat format() const;
  fs::path destination() const;

 signals:
  void changed();

 private:
  void followTarget();
  void followFile();
  /// Shows only what the target has, and gives a new file the format's extension.
  void settle();
  void browse();

  Segments* mode_;
  QComboBox* target_;
  ReleaseBox* version_;
  QComboBox* layout_;
  Segments* format_;
  QLineEdit* file_;
  QString otherFile_;  // the file name of the mode that is not selected
  bool wasUpdating_ = false;
};

}  // namespace tb::ui
