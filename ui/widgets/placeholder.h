#pragma once

#include <QStackedWidget>

#include "ui/widgets/notice.h"

class QLabel;
class QProgressBar;
class QPushButton;

namespace tb::ui {

/// Shows its content, or in its place one sentence and at most one action.
class Placeholder : public QStackedWidget {
 public:
  explicit Placeholder(QWidget* content);

  void showContent() { setCurrentIndex(1); }
  void showMessage(const QString& title, const QString& detail = {}, Action action = {});
  /// Shows a progress bar under the message, until the next message.
  void showProgress(int percent);

 private:
  QLabel* title_;
  QLabel* detail_;
  QProgressBar* progress_;
  QPushButton* button_;
  Action action_;
};

}  // namespace tb::ui
