#include "ui/theme/theme.h"

#include <QApplication>
#include <QDir>
#include <QFile>
#include <QFontDatabase>
#include <QFontInfo>
#include <QFontMetricsF>
#include <QPalette>
#include <array>

#include "core/base/installation.h"
#include "ui/base/strings.h"

namespace tb::ui {
namespace {

Colors lightColors() {
  return {.window = 0xF5F6F8,
          .surface = 0xFFFFFF,
          .raised = 0xFFFFFF,
          .line = 0xD9DDE3,
          .selection = 0xE6EDFC,
          .faint = 0xA2AAB6,
          .text = 0x1B1F27,
          .muted = 0x5A6372,
          .accent = 0x2457D6,
          .better = 0x136F45,
          .warning = 0x8A5A00,
          .error = 0xB3261E};
}

Colors darkColors() {
  return {.window = 0x15181D,
          .surface = 0x1D2128,
          .raised = 0x333A45,
          .line = 0x333A45,
          .selection = 0x263149,
          .faint = 0x626C7B,
          .text = 0xE6E9EF,
          .muted = 0x9BA5B4,
          .accent = 0x82A9FF,
          .better = 0x5CCB94,
          .warning = 0xE8B44A,
          .error = 0xFF8E85};
}

QPalette makePalette(const Colors& c) {
  QPalette palette(c.text, c.surface, c.raised, c.line, c.line, c.text, c.surface, c.surface, c.window);
  palette.setColor(QPalette::Highlight, c.accent);
  palette.setColor(QPalette::HighlightedText, c.surface);
  palette.setColor(QPalette::PlaceholderText, c.muted);
  palette.setColor(QPalette::AlternateBase, c.window);
  palette.setColor(QPalette::Link, c.accent);
  for (const auto role : {QPalette::Text, QPalette::WindowText, QPalette::ButtonText}) {
    palette.setColor(QPalette::Disabled, role, c.faint);
  }
  return palette;
}

QString makeStyleSheet(const Colors& c) {
  QFile file(":/style.qss");
  QString sheet = file.open(QIODevice::ReadOnly) ? QString::fromUtf8(file.readAll()) : QString();
  const std::pair<const char*, QColor> names[] = {
      {"@window", c.window}, {"@surface", c.surface},     {"@raised", c.raised},
      {"@line", c.line},     {"@selection", c.selection}, {"@faint", c.faint},
      {"@text", c.text},     {"@muted", c.muted},         {"@accent", c.accent}};
  for (const auto& [name, color] : names) sheet.replace(name, color.name());
  return sheet;
}

/// The system font, unless its digits vary in width or it is only fontconfig's wide fallback.
QFont chooseFont() {
  QFont font = QApplication::font();
  if (QFontInfo(font).pointSizeF() <= 0) {  // there are no fonts, as on a bare node, for which the wheel has a few
    const QDir folder(qs((sharedFolder() / "fonts").string()));
    for (const QFileInfo& file : folder.entryInfoList(QDir::Files)) QFontDatabase::addApplicationFont(file.filePath());
    return QFont("Open Sans", 10);
  }
  const QFontMetricsF metrics(font);
  if (metrics.horizontalAdvance('1') == metrics.horizontalAdvance('0') && QFontInfo(font).family() != "DejaVu Sans")
    return font;
  for (const char* family : {"Noto Sans", "Open Sans"}) {
    if (QFontDatabase::hasFamily(family)) return QFont(family, std::max(10, font.pointSize()));
  }
  return font;
}

}  // namespace

QColor Colors::operator[](Tone tone) const {
  return std::array{text, muted, accent, better, warning, error, surface}.at(static_cast<std::size_t>(tone));
}

Theme::Theme() : systemIsDark_(QApplication::palette().window().color().lightness() < 128), colors_(lightColors()) {
  QApplication::setStyle("Fusion");
  QApplication::setFont(chooseFont());
}

Theme& Theme::instance() {
  static Theme theme;
  return theme;
}

void Theme::setMode(Mode mode) {
  mode_ = mode;
  colors_ = mode == Mode::Dark || (mode == Mode::System && systemIsDark_) ? darkColors() : lightColors();
  QApplication::setPalette(makePalette(colors_));
  qApp->setStyleSheet(makeStyleSheet(colors_));
  emit changed();
}

QColor colorOf(WorkClass work) {
  constexpr std::array<QRgb, kWorkClasses> kByClass{0x77AADD, 0xFFAABB, 0x99DDFF, 0x44BB99, 0xBBCC33,
                                                    0xBBA3E8, 0x9FE0B5, 0xD9B48A, 0xE58FD0, 0xA9B38C,
                                                    0x9AA5B8, 0xEEDD88, 0xEE8866, 0xC4C9D1};
  return kByClass.at(static_cast<std::size_t>(work));
}

QColor translucent(QColor color, double opacity) {
  color.setAlphaF(static_cast<float>(opacity));
  return color;
}

QFont scaledFont(double factor, QFont::Weight weight) {
  QFont font = QApplication::font();
  font.setPointSizeF(QFontInfo(font).pointSizeF() * factor);
  font.setWeight(weight);
  return font;
}

QFont codeFont() {
  QFont font = QFontDatabase::systemFont(QFontDatabase::FixedFont);
  if (!QFontInfo(font).fixedPitch()) font.setFamilies({"DejaVu Sans Mono"});
  font.setPointSizeF(scaledFont(0.97).pointSizeF());
  return font;
}

}  // namespace tb::ui
