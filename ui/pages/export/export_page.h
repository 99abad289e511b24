#pragma once

#include <QWidget>

#include "core/targets/export.h"
#include "ui/state/workspace.h"

class QLabel;
class QPlainTextEdit;
class QPushButton;
class QVBoxLayout;

namespace tb::ui {

class ExportChoices;
class Notice;

/// Previews the selected candidate's settings in a framework's terms, and writes a new file or updates one.
class ExportPage : public QWidget {
 public:
  explicit ExportPage(Workspace& workspace);

 protected:
  void showEvent(QShowEvent* event) override;

 private:
  QLayout* makeBody();
  QLayout* makeActions();
  JobContext context() const;
  Provenance provenance(const Candidate& candidate) const;
  /// Throws Error.
  void prepare(const Candidate& candidate);
  void display();
  void showExport();
  void showOutcomes();
  void write();

  Workspace& workspace_;
  QLabel* title_;
  QLabel* standing_;
  Notice* caution_;
  Notice* obstacle_;
  ExportChoices* choices_;
  QPlainTextEdit* preview_;
  QPlainTextEdit* changes_;
  QVBoxLayout* outcomes_ = nullptr;
  QWidget* usageSection_;
  QPlainTextEdit* usage_;
  QPushButton* write_;
  QLabel* outcome_;

  Provenance provenance_;
  TextFile existing_;           // the file to update, as the preview has it
  std::optional<Export> made_;  // empty if something is in the way
  Words skipped_;               // the unsupported keys that the user has agreed to go on without
};

}  // namespace tb::ui
