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

/// The partition rules as text, beside how many parameters each takes. Text that is YAML goes to the candidate after a
/// pause in typing.
class RulesPane : public QWidget {
 public:
  /// Null rules are the defaults.
  explicit RulesPane(std::function<void(const Value& rules)> setRules);

  void display(const sharding::Plan& plan);
  /// Takes in what has been typed, without waiting for the pause.
  void settle();

 private:
  std::function<void(const Value&)> setRules_;
  Value shown_;  // what the text last stood for
  QTimer pause_;
  QLabel* origin_;
  QPushButton* reset_;
  QPlainTextEdit* editor_;
  PlanTable* counts_;
  Notice* malformed_;
};

}  // namespace tb::ui
