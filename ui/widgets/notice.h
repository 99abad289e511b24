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

/// A message in place, with what can be done about it. Hidden until it has one.
class Notice : public QWidget {
 public:
  enum class Look { Plain, Boxed, Banner };

  explicit Notice(Look look = Look::Boxed);

  /// `tone` is Error, Warning or Muted. An empty message hides the notice.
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
