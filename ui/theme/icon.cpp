#include <QFile>
#include <QIconEngine>
#include <QPainter>
#include <QSvgRenderer>

#include "ui/theme/theme.h"

namespace tb::ui {
namespace {

/// The colour in the SVG files, which is replaced by the theme's.
constexpr const char* kInk = "#7B8594";

/// An icon that looks up its colour each time it is drawn, so it need not be replaced when the theme changes.
class TintedIcon : public QIconEngine {
 public:
  TintedIcon(QByteArray svg, Tone tone) : svg_(std::move(svg)), tone_(tone) {}

  QIconEngine* clone() const override { return new TintedIcon(svg_, tone_); }

  void paint(QPainter* painter, const QRect& rect, QIcon::Mode mode, QIcon::State /*state*/) override {
    const QColor ink = mode == QIcon::Disabled ? colors().faint : colors()[tone_];
    painter->save();
    QSvgRenderer(QByteArray(svg_).replace(kInk, ink.name().toLatin1())).render(painter, rect);
    painter->restore();
  }

  QPixmap pixmap(const QSize& size, QIcon::Mode mode, QIcon::State state) override {
    QPixmap result(size);
    result.fill(Qt::transparent);
    QPainter painter(&result);
    paint(&painter, result.rect(), mode, state);
    return result;
  }

 private:
  QByteArray svg_;
  Tone tone_;
};

}  // namespace

QIcon icon(const QString& name, Tone tone) {
  QFile file(":/icons/" + name + ".svg");
  return file.open(QIODevice::ReadOnly) ? QIcon(new TintedIcon(file.readAll(), tone)) : QIcon();
}

}  // namespace tb::ui
