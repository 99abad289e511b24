#include "ui/timeline/box_raster.h"

#include <QPainter>

#include "ui/theme/theme.h"

namespace tb::ui {
namespace {

constexpr std::size_t kMaxMasks = 20'000;

QRgb blended(QRgb ink, QRgb paper, unsigned share) {  // out of 256
  const unsigned redBlue = ((ink & 0xFF00FFU) * share + (paper & 0xFF00FFU) * (256 - share)) >> 8U;
  const unsigned green = ((ink & 0xFF00U) * share + (paper & 0xFF00U) * (256 - share)) >> 8U;
  return 0xFF000000U | (redBlue & 0xFF00FFU) | (green & 0xFF00U);
}

/// Colours the pixels of line `y` whose column's box reaches up to it.
void fillLine(QRgb* __restrict line, const QRgb* __restrict colors, const int* __restrict tops, std::size_t count,
              int y) {
  const auto fillPixel = [&](std::size_t x) {
    const QRgb covered = tops[x] <= y ? ~0U : 0U;
    line[x] = (colors[x] & covered) | (line[x] & ~covered);
  };
  const std::size_t whole = count / 4 * 4;  // at -O2, GCC vectorises only a loop that leaves nothing over
  for (std::size_t x = 0; x < whole; ++x) fillPixel(x);
  for (std::size_t x = whole; x < count; ++x) fillPixel(x);
}

}  // namespace

QFont timelineFont() {
  return scaledFont(0.85);
}

/// Fills by scanline: most boxes are a pixel wide, so four are written in one instruction, without a branch.
void BoxRaster::fill(Pixels pixels, Band band, const std::vector<Box>& boxes) {
  const int bottom = std::min({band.foot, band.clipBottom, pixels.height});
  if (boxes.empty()) return;
  const auto width = static_cast<std::size_t>(pixels.width);
  std::vector<int> topOfColumn(width, bottom);
  std::vector<QRgb> colorOfColumn(width);
  int top = bottom;
  std::size_t left = width;
  std::size_t right = 0;
  for (const Box& box : boxes) {
    const int boxTop = band.foot - box.height;
    const auto boxRight = std::min(static_cast<std::size_t>(box.right), width);
    // Where two share a column, the taller shows.
    for (auto x = static_cast<std::size_t>(box.left); x < boxRight; ++x) {
      colorOfColumn[x] = boxTop <= topOfColumn[x] ? box.color : colorOfColumn[x];
      topOfColumn[x] = std::min(boxTop, topOfColumn[x]);
    }
    top = std::min(top, boxTop);
    left = std::min(left, static_cast<std::size_t>(box.left));
    right = std::max(right, boxRight);
  }
  for (int y = std::max({top, band.clipTop, 0}); y < bottom && left < right; ++y)
    fillLine(pixels.first + y * pixels.stride + left, &colorOfColumn[left], &topOfColumn[left], right - left, y);
}

/// A label's cached glyph mask. Most boxes are narrow, so only as much is rendered as has been needed.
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
  if (std::exchange(pixelRatio_, pixelRatio) != pixelRatio || masks_.size() > kMaxMasks) forget();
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
