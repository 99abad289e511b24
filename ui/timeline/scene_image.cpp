#include "ui/timeline/scene_image.h"

#include <QBuffer>
#include <QGuiApplication>
#include <QPainter>
#include <QScreen>
#include <QSvgGenerator>

#include "core/base/text.h"
#include "ui/theme/theme.h"
#include "ui/timeline/overlay_painter.h"
#include "ui/timeline/scene_painter.h"
#include "ui/widgets/class_legend.h"

namespace tb::ui {
namespace {

constexpr int kLegendHeight = 30;
constexpr int kPngScale = 2;

void finish(QPainter& painter, const Scene& scene) {
  paintOverlay(painter, scene);
  const QRect foot(0, scene.size().height(), scene.size().width(), kLegendHeight);
  painter.fillRect(foot, colors().surface);
  painter.fillRect(0, foot.top(), foot.width(), 1, colors().line);
  std::vector<const Trace*> traces;
  traces.reserve(scene.sections.size());
  for (const Section& section : scene.sections) traces.push_back(&section.trace());
  paintLegend(painter, foot.adjusted(16, 0, 0, 0), classSwatches(traces));
}

}  // namespace

void saveImage(const Scene& scene, const fs::path& path) {
  const QSize size = scene.size() + QSize(0, kLegendHeight);
  QBuffer bytes;
  bytes.open(QIODevice::WriteOnly);
  if (lowered(path.extension().string()) == ".svg") {
    QSvgGenerator svg;
    svg.setOutputDevice(&bytes);
    svg.setViewBox(QRect({}, size));
    svg.setResolution(static_cast<int>(QGuiApplication::primaryScreen()->logicalDotsPerInch()));  // sizes the text
    svg.setTitle("Timeline");
    svg.setDescription("Saved by tunebench");
    QPainter painter(&svg);
    paintTracks(painter, scene);
    finish(painter, scene);
  } else {
    QImage image(size * kPngScale, QImage::Format_RGB32);
    image.setDevicePixelRatio(kPngScale);
    BoxRaster raster;
    paintTracks(image, scene, raster);
    QPainter painter(&image);
    finish(painter, scene);
    painter.end();
    if (!image.save(&bytes, "PNG"))
      throw Error(Error::Kind::Invalid, "unwritable_file", "The image could not be encoded.", "Save it as SVG.");
  }
  writeFile(path, {bytes.data().constData(), static_cast<std::size_t>(bytes.size())});
}

}  // namespace tb::ui
