#include "ui/widgets/parts.h"

#include <QLineEdit>
#include <QPainter>
#include <QScrollArea>
#include <QToolButton>

namespace tb::ui {
namespace {

class IconView : public QWidget {
 public:
  explicit IconView(QIcon icon) : icon_(std::move(icon)) {}

 protected:
  void paintEvent(QPaintEvent* /*event*/) override {
    QPainter painter(this);
    icon_.paint(&painter, QRect(0, (height() - width()) / 2, width(), width()));
  }

 private:
  QIcon icon_;
};

template <typename Layout>
Layout* makeLayout(QWidget* parent, QMargins margins, int spacing) {
  auto* layout = new Layout(parent);
  layout->setContentsMargins(margins);
  layout->setSpacing(spacing);
  return layout;
}

}  // namespace

QLabel* makeLabel(const QString& text, Tone tone) {
  auto* label = new QLabel;
  label->setTextFormat(Qt::PlainText);
  label->setText(text);
  if (tone != Tone::Text) label->setProperty("tone", tone == Tone::Accent ? "accent" : "muted");
  return label;
}

QLabel* makeParagraph(const QString& text, Tone tone) {
  QLabel* label = makeLabel(text, tone);
  label->setWordWrap(true);
  label->setMinimumWidth(40);  // or one long path would widen the window
  label->setTextInteractionFlags(Qt::TextSelectableByMouse);
  label->setFocusPolicy(Qt::NoFocus);
  return label;
}

QLabel* makeTitle(const QString& text) {
  QLabel* label = makeParagraph(text);
  label->setFont(scaledFont(1.5, QFont::DemiBold));
  return label;
}

QLabel* makeSectionHeading(const QString& text) {
  QLabel* label = makeLabel(text.toUpper(), Tone::Muted);
  QFont font = scaledFont(0.82, QFont::DemiBold);
  font.setLetterSpacing(QFont::PercentageSpacing, 106);
  label->setFont(font);
  return label;
}

QPushButton* makeButton(const QString& text, const char* look) {
  auto* button = new QPushButton(plainCaption(text));
  button->setProperty("look", look);
  button->setFocusPolicy(Qt::TabFocus);  // the ring is for the keyboard
  button->setSizePolicy(QSizePolicy::Fixed, QSizePolicy::Fixed);
  return button;
}

QToolButton* makeIconButton(const QString& iconName, const QString& purpose) {
  auto* button = new QToolButton;
  button->setIcon(icon(iconName));
  button->setToolTip(plainTip(purpose));
  button->setAccessibleName(purpose);
  return button;
}

QLineEdit* makeLineEdit(const QString& name, const QString& placeholder) {
  auto* edit = new QLineEdit;
  edit->setObjectName(name);
  edit->setAccessibleName(name);
  edit->setPlaceholderText(placeholder);
  return edit;
}

QWidget* makeIconView(const QIcon& icon, int side) {
  auto* view = new IconView(icon);
  view->setFixedSize(side, std::max(side, view->fontMetrics().height() + 3));
  return view;
}

QWidget* makeRule() {
  auto* rule = new QWidget;
  rule->setObjectName("rule");
  rule->setFixedHeight(1);
  return rule;
}

QScrollArea* makeScrolling(QWidget* content) {
  auto* area = new QScrollArea;
  area->setWidgetResizable(true);
  area->setFocusPolicy(Qt::NoFocus);
  area->setWidget(content);
  return area;
}

QVBoxLayout* makeColumn(QWidget* parent, QMargins margins, int spacing) {
  return makeLayout<QVBoxLayout>(parent, margins, spacing);
}
QHBoxLayout* makeRow(QWidget* parent, QMargins margins, int spacing) {
  return makeLayout<QHBoxLayout>(parent, margins, spacing);
}

void clearLayout(QLayout* layout) {
  while (QLayoutItem* item = layout->takeAt(0)) {
    if (QWidget* widget = item->widget()) {
      widget->hide();
      widget->deleteLater();
    }
    if (item->layout() != nullptr) clearLayout(item->layout());
    delete item;
  }
}

}  // namespace tb::ui
