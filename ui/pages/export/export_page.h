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
  /// A finding that argues against exporting this candidate, if any. Call it after prepare().
  std::optional<Finding> objectionTo(const Candidate& candidate) const;
  /// Builds the export for the preview. Throws Error.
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
  std::optional<Export> made_;  // empty if the export failed
  Words skipped_;               // the unsupported keys that the user has agreed to omit
  std::optional<Finding> objection_;
  std::string overruled_;  // the message of the objection that the user has dismissed
};

}  // namespace tb::ui
