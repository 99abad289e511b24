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

// Factories for small widgets in the application's style. Labels show plain text, never HTML.

QLabel* makeLabel(const QString& text = {}, Tone tone = Tone::Text);
/// A label whose text wraps and can be selected.
QLabel* makeParagraph(const QString& text = {}, Tone tone = Tone::Text);
QLabel* makeTitle(const QString& text = {});
QLabel* makeSectionHeading(const QString& text);
/// A push button. `look` is a style in resources/style.qss: "filled", "link", "chip" or "segment".
QPushButton* makeButton(const QString& text, const char* look = "");
QToolButton* makeIconButton(const QString& iconName, const QString& purpose);
QLineEdit* makeLineEdit(const QString& name, const QString& placeholder);
QWidget* makeIconView(const QIcon& icon, int side = 16);
QWidget* makeRule();
QScrollArea* makeScrolling(QWidget* content);

QVBoxLayout* makeColumn(QWidget* parent, QMargins margins = {}, int spacing = 0);
QHBoxLayout* makeRow(QWidget* parent, QMargins margins = {}, int spacing = 8);
/// Deletes a layout's contents. Safe to call from a signal of one of its widgets.
void clearLayout(QLayout* layout);

inline constexpr QMargins kPageMargins{24, 20, 24, 16};

}  // namespace tb::ui
