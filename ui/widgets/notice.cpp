#include "ui/widgets/notice.h"

#include <QPainter>

#include "ui/widgets/parts.h"

namespace tb::ui {
namespace {

QMargins marginsOf(Notice::Look look) {
  if (look == Notice::Look::Plain) return {0, 2, 0, 2};
  return look == Notice::Look::Boxed ? QMargins(10, 7, 8, 7) : QMargins(16, 8, 16, 8);
}

}  // namespace

Notice::Notice(Look look) : look_(look), row_(makeRow(this, marginsOf(look))) {
  hide();
}

void Notice::set(Tone tone, const QString& message, const QString& remedy, const std::vector<Action>& actions) {
  tone_ = tone;
  message_ = message;
  clearLayout(row_);
  if (message.isEmpty()) {
    hide();
    return;
  }
  row_->addWidget(makeIconView(icon(tone == Tone::Error     ? "error"
                                    : tone == Tone::Warning ? "warning"
                                                            : "info",
                                    tone)),
                  0, Qt::AlignTop);
  QVBoxLayout* text = makeColumn(nullptr);
  row_->addLayout(text, 1);
  text->addWidget(makeParagraph(message));
  if (!remedy.isEmpty()) text->addWidget(makeParagraph(remedy, Tone::Muted));
  for (const Action& action : actions) {
    QPushButton* button = makeButton(action.title, "link");
    connect(button, &QPushButton::clicked, this, [perform = action.perform] { perform(); });
    row_->addWidget(button, 0, Qt::AlignTop);
  }
  if (parentWidget() != nullptr) {
    show();
  } else {  // showing it now would open a window; it appears with the layout that takes it
    setAttribute(Qt::WA_WState_ExplicitShowHide, false);
  }
  update();
}

void Notice::paintEvent(QPaintEvent* /*event*/) {
  if (look_ == Look::Plain) return;
  QPainter painter(this);
  painter.setRenderHint(QPainter::Antialiasing);
  painter.setPen(translucent(colors()[tone_], 0.3));
  painter.setBrush(translucent(colors()[tone_], 0.07));
  // A banner's corners lie outside it, which leaves a line along its foot.
  const double inset = look_ == Look::Boxed ? 0.5 : -10;
  painter.drawRoundedRect(QRectF(rect()).adjusted(inset, inset, -inset, -0.5), 6, 6);
}

}  // namespace tb::ui
