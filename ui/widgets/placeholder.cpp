#include "ui/widgets/placeholder.h"

#include <QProgressBar>

#include "ui/widgets/parts.h"

namespace tb::ui {

Placeholder::Placeholder(QWidget* content)
    : title_(makeParagraph()),
      detail_(makeParagraph({}, Tone::Muted)),
      progress_(new QProgressBar),
      button_(makeButton({})) {
  auto* message = new QWidget;
  QVBoxLayout* column = makeColumn(message, {48, 16, 48, 16}, 6);
  title_->setFont(scaledFont(1.2, QFont::DemiBold));
  column->addStretch(2);
  for (QLabel* label : {title_, detail_}) {
    label->setAlignment(Qt::AlignHCenter);
    column->addWidget(label);
  }
  progress_->setTextVisible(false);
  progress_->setFixedWidth(280);
  column->addWidget(progress_, 0, Qt::AlignHCenter);
  column->addSpacing(8);
  column->addWidget(button_, 0, Qt::AlignHCenter);
  column->addStretch(3);
  addWidget(message);
  addWidget(content);
  connect(button_, &QPushButton::clicked, this, [this] {
    const Action action = action_;  // performing it replaces action_
    action.perform();
  });
}

void Placeholder::showMessage(const QString& title, const QString& detail, Action action) {
  action_ = std::move(action);
  title_->setText(title);
  detail_->setText(detail);
  button_->setText(plainCaption(action_.title));
  button_->setVisible(!action_.title.isEmpty());
  progress_->hide();
  setCurrentIndex(0);
}

void Placeholder::showProgress(int percent) {
  progress_->setValue(percent);
  progress_->show();
}

}  // namespace tb::ui
