#pragma once

#include <QString>
#include <string_view>

namespace tb::ui {

inline QString qs(std::string_view utf8) {
  return QString::fromUtf8(utf8.data(), static_cast<qsizetype>(utf8.size()));
}

/// Escapes text for a tooltip, which Qt might otherwise interpret as HTML.
inline QString plainTip(const QString& text) {
  return text.isEmpty() ? text : "<p style='white-space:pre-wrap'>" + text.toHtmlEscaped() + "</p>";
}

/// Escapes "&", which marks a shortcut in buttons, tabs and menus.
inline QString plainCaption(QString text) {
  return text.replace('&', "&&");
}

}  // namespace tb::ui
