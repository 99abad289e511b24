#pragma once

#include <QFont>
#include <QImage>
#include <unordered_map>

#include "ui/timeline/row_boxes.h"

namespace tb::ui {

/// Writes boxes and their labels straight into an image. A full screen has 100,000 boxes and 3,000 labels, which
/// would take QPainter several frames.
class BoxRaster {
 public:
  /// The pixels of an image in Format_RGB32.
  struct Pixels {
    QRgb* first;
    std::ptrdiff_t stride;
    int width;
    int height;
  };
  /// A row's bottom edge and vertical clip range, in device pixels.
  struct Band {
    int foot;
    int clipTop;
    int clipBottom;  // one past
  };

  /// Fills the boxes. Bands that do not overlap may be filled concurrently.
  static void fill(Pixels pixels, Band band, const std::vector<Box>& boxes);
  /// Draws the boxes' labels, fading out any that is too long. For the GUI thread only.
  void label(Pixels pixels, Band band, const std::vector<Box>& boxes, const Trace& trace, std::size_t section,
             double pixelRatio);
  /// Clears the cached labels. Call it when the traces change.
  void forget() { masks_.clear(); }

 private:
  struct Mask {
    QImage coverage;  // Format_Alpha8
    bool whole = false;
  };

  const Mask& maskOf(const Trace& trace, std::size_t section, LabelId label, int width);

  std::unordered_map<std::uint64_t, Mask> masks_;  // by section and label
  double pixelRatio_ = 0;
};

/// The font of slice labels, track names and the ruler.
QFont timelineFont();

}  // namespace tb::ui
