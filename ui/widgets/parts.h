#pragma once

#include <QBoxLayout>
#include <QLabel>
#include <QPushButton>

#include "ui/base/strings.h"
#include "ui/theme/theme.h"

class QLineEdit;
class QScrollArea;
class QToolButton;

namespace tb::ui {

// Small widgets in the house style. Labels never interpret their text.

QLabel* makeLabel(const QString& text = {}, Tone tone = Tone::Text);
/// Wraps, and can be selected.
QLabel* makeParagraph(const QString& text = {}, Tone tone = Tone::Text);
QLabel* makeTitle(const QString& text = {});
QLabel* makeSectionHeading(const QString& text);
/// `look` is a style of resources/style.qss: "filled", "link", "chip" or "segment".
QPushButton* makeButton(const QString& text, const char* look = "");
QToolButton* makeIconButton(const QString& iconName, const QString& purpose);
QLineEdit* makeLineEdit(const QString& name, const QString& placeholder);
QWidget* makeIconView(const QIcon& icon, int side = 16);
QWidget* makeRule();
QScrollArea* makeScrolling(QWidget* content);

QVBoxLayout* makeColumn(QWidget* parent, QMargins margins = {}, int spacing = 0);
QHBoxLayout* makeRow(QWidget* parent, QMargins margins = {}, int spacing = 8);
/// Safe to call from a signal of one of the widgets.
void clearLayout(QLayout* layout);

inline constexpr QMargins kPageMargins{24, 20, 24, 16};

}  // namespace tb::ui
