#pragma once

#include <QColor>
#include <QFont>
#include <QIcon>
#include <QObject>

#include "core/trace/analysis/names.h"

namespace tb::ui {

/// A colour's semantic role, which the theme maps to a colour.
enum class Tone { Text, Muted, Accent, Better, Warning, Error, Surface };

struct Colors {
  QColor window, surface, raised, line, selection, faint, text, muted, accent, better, warning, error;

  QColor operator[](Tone tone) const;
};

/// The one source of colours and fonts. For the GUI thread.
class Theme : public QObject {
  Q_OBJECT

 public:
  enum class Mode { System, Light, Dark };

  static Theme& instance();
  /// Styles the whole application.
  void setMode(Mode mode);
  Mode mode() const { return mode_; }
  const Colors& colors() const { return colors_; }

 signals:
  void changed();

 private:
  Theme();

  Mode mode_ = Mode::System;
  bool systemIsDark_;  // Qt 6.4 cannot tell us, so it is read off the starting palette
  Colors colors_;
};

inline const Colors& colors() {
  return Theme::instance().colors();
}
/// The colour of a class of work. It is the same in both themes, and suits text in kSliceLabel.
QColor colorOf(WorkClass work);
inline constexpr QRgb kSliceLabel = 0xFF1B1F27;
QColor translucent(QColor color, double opacity);

QFont scaledFont(double factor, QFont::Weight weight = QFont::Normal);
QFont codeFont();

/// An icon from resources/icons, tinted to follow the theme.
QIcon icon(const QString& name, Tone tone = Tone::Muted);

}  // namespace tb::ui
