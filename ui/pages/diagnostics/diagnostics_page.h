#pragma once

#include <QWidget>

#include "ui/state/workspace.h"

class QVBoxLayout;

namespace tb::ui {

class Placeholder;

/// What the selected candidate asked for against what ran, and each finding with its source and remedy.
class DiagnosticsPage : public QWidget {
 public:
  explicit DiagnosticsPage(Workspace& workspace);

 protected:
  void showEvent(QShowEvent* event) override;

 private:
  void display();
  void addFinding(const CandidateResult& candidate, const Finding& finding);
  void addOthers(const RunResult& result, const CandidateResult& shown);

  Workspace& workspace_;
  QVBoxLayout* column_;
  Placeholder* placeholder_;
};

}  // namespace tb::ui
