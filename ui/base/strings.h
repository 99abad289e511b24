#pragma once

#include <QString>
#include <string_view>

namespace tb::ui {

inline QString qs(std::string_view utf8) {
  return QString::fromUtf8(utf8.data(), static_cast<qsizetype>(utf8.size()));
}

/// Qt guesses whether a tooltip is HTML, so users' text must be escaped.
inline QString plainTip(const QString& text) {
  return text.isEmpty() ? text : "<p style='white-space:pre-wrap'>" + text.toHtmlEscaped() + "</p>";
}

/// For buttons, tabs and menus, where "&" marks a shortcut.
inline QString plainCaption(QString text) {
  return text.replace('&', "&&");
}

}  // namespace tb::ui
