#include "ui/timeline/box_raster.h"

#include <QPainter>

#include "ui/theme/theme.h"

namespace tb::ui {
namespace {

constexpr std::size_t kMostMasks = 20'000;

QRgb blended(QRgb ink, QRgb paper, unsigned share) {  // out of 256
  const unsigned redBlue = ((ink & 0xFF00FFU) * share + (paper & 0xFF00FFU) * (256 - share)) >> 8U;
  const unsigned green = ((ink & 0xFF00U) * share + (paper & 0xFF00U) * (256 - share)) >> 8U;
  return 0xFF000000U | (redBlue & 0xFF00FFU) | (green & 0xFF00U);
}

}  // namespace

QFont timelineFont() {
  return scaledFont(0.85);
}

void BoxRaster::fill(Pixels pixels, Band band, const std::vector<Box>& boxes) {
  const int bottom = std::min({band.foot, band.clipBottom, pixels.height});
  for (const Box& box : boxes) {
    const int top = std::max({band.foot - box.height, band.clipTop, 0});
    const int width = std::min(box.right, pixels.width) - box.left;
    if (width <= 0 || top >= bottom) continue;
    QRgb* line = pixels.first + top * pixels.stride + box.left;
    // Most boxes are a few pixels wide, where a call to copy each line would cost more than the pixels.
    constexpr int kWorthCopying = 24;
    if (width < kWorthCopying) {
      for (int y = 0; y < bottom - top; ++y) std::fill_n(line + y * pixels.stride, width, box.color);
      continue;
    }
    std::fill_n(line, width, box.color);
    for (int y = 1; y < bottom - top; ++y) std::copy_n(line, width, line + y * pixels.stride);
  }
}

/// Most boxes are narrow, so only as much of a label is rendered as has been needed.
const BoxRaster::Mask& BoxRaster::maskOf(const Trace& trace, std::size_t section, LabelId label, int width) {
  Mask& mask = masks_[section << 32U | label];
  if (mask.whole || mask.coverage.width() > width) return mask;
  const QFont font = timelineFont();
  const QFontMetricsF metrics(font);
  QString text = labelOf(trace, label);
  const auto enough = static_cast<qsizetype>(width / pixelRatio_ / metrics.horizontalAdvance('i')) + 2;
  mask.whole = text.size() <= enough;
  text.truncate(enough);
  const double advance = metrics.horizontalAdvance(text) * pixelRatio_;
  mask.coverage = QImage(mask.whole ? static_cast<int>(advance) + 1 : std::max(width + 1, static_cast<int>(advance)),
                         static_cast<int>(std::ceil(metrics.height() * pixelRatio_)), QImage::Format_Alpha8);
  mask.coverage.setDevicePixelRatio(pixelRatio_);
  mask.coverage.fill(0);
  QPainter painter(&mask.coverage);
  painter.setFont(font);
  painter.drawText(QPointF(0, std::round(metrics.ascent())), text);
  return mask;
}

void BoxRaster::label(Pixels pixels, Band band, const std::vector<Box>& boxes, const Trace& trace, std::size_t section,
                      double pixelRatio) {
  if (std::exchange(pixelRatio_, pixelRatio) != pixelRatio || masks_.size() > kMostMasks) forget();
  const int inset = static_cast<int>(4 * pixelRatio);
  const int fade = static_cast<int>(10 * pixelRatio);
  for (const Box& box : boxes) {
    if (box.label == Box::kUnlabelled) continue;
    const int room = std::min(box.right, pixels.width) - box.left - inset - 1;
    const QImage& mask = maskOf(trace, section, box.label, room).coverage;
    const int width = std::min(room, mask.width());
    const int fadeFrom = width < mask.width() ? width - fade : width;
    const int top = band.foot - (box.height + mask.height() + 1) / 2;
    const int bottom = std::min({top + mask.height(), band.foot, band.clipBottom, pixels.height});
    for (int y = std::max({top, band.foot - box.height, band.clipTop, 0}); y < bottom; ++y) {
      const uchar* coverage = mask.constScanLine(y - top);
      QRgb* line = pixels.first + y * pixels.stride + box.left + inset;
      for (int x = 0; x < width; ++x) {
        if (coverage[x] != 0)
          line[x] = blended(kSliceLabel, box.color, x < fadeFrom ? coverage[x] + 1U : coverage[x] * (width - x) / fade);
      }
    }
  }
}

}  // namespace tb::ui
