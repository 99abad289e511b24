#pragma once

#include <QWidget>
#include <functional>
#include <vector>

#include "ui/theme/theme.h"

class QHBoxLayout;

namespace tb::ui {

struct Action {
  QString title;
  std::function<void()> perform;
};

/// An inline message, with a remedy and action buttons. Hidden while it has no message.
class Notice : public QWidget {
 public:
  enum class Look { Plain, Boxed, Banner };

  explicit Notice(Look look = Look::Boxed);

  /// Shows a message, or hides the notice if it is empty. `tone` is Error, Warning or Muted.
  void set(Tone tone, const QString& message, const QString& remedy = {}, const std::vector<Action>& actions = {});
  const QString& message() const { return message_; }

 protected:
  void paintEvent(QPaintEvent* event) override;

 private:
  Look look_;
  Tone tone_ = Tone::Muted;
  QString message_;
  QHBoxLayout* row_;
};

}  // namespace tb::ui
