#include "ui/widgets/segments.h"

#include <QButtonGroup>

#include "ui/widgets/parts.h"

namespace tb::ui {

Segments::Segments(const QString& name, const QStringList& choices) : group_(new QButtonGroup(this)) {
  setObjectName("segments");
  setAccessibleName(name);
  setSizePolicy(QSizePolicy::Fixed, QSizePolicy::Fixed);
  QHBoxLayout* row = makeRow(this, {1, 1, 1, 1}, 0);
  for (const QString& choice : choices) {
    QPushButton* button = makeButton(choice, "segment");
    button->setCheckable(true);
    button->setAccessibleName(name + ": " + choice);
    group_->addButton(button, row->count());
    row->addWidget(button);
  }
  setCurrent(0);
  connect(group_, &QButtonGroup::idClicked, this, &Segments::chosen);
}

int Segments::current() const {
  return group_->checkedId();
}

void Segments::setCurrent(int index) {
  group_->button(index)->setChecked(true);
}

void Segments::setText(int index, const QString& text) {
  group_->button(index)->setText(plainCaption(text));
}

void Segments::setOffered(int index, bool offered) {
  group_->button(index)->setVisible(offered);
}

}  // namespace tb::ui
