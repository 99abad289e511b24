#pragma once

#include <QTimer>
#include <QWidget>
#include <functional>

#include "core/sharding/plan.h"

class QLabel;
class QPlainTextEdit;
class QPushButton;

namespace tb::ui {

class Notice;
class PlanTable;

/// Edits the partition rules as text, beside the number of parameters that each matches. Valid YAML is written to the
/// candidate after a pause in typing.
class RulesPane : public QWidget {
 public:
  /// `setRules` receives the edited rules; null means the defaults.
  explicit RulesPane(std::function<void(const Value& rules)> setRules);

  void display(const sharding::Plan& plan);
  /// Commits the typed text without waiting for the pause.
  void settle();

 private:
  std::function<void(const Value&)> setRules_;
  Value shown_;  // the rules that the text last represented
  QTimer pause_;
  QLabel* origin_;
  QPushButton* reset_;
  QPlainTextEdit* editor_;
  PlanTable* counts_;
  Notice* malformed_;
};

}  // namespace tb::ui
