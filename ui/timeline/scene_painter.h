#pragma once

#include "ui/timeline/box_raster.h"

class QPainter;

namespace tb::ui {

// These need no widget. The tracks change only with the window, the rows, the search and the theme; the overlay is
// cheap to draw over them for each frame.

/// Paints the ruler, names, slices and counters on all cores. The image must be Format_RGB32, of the scene's size.
void paintTracks(QImage& image, const Scene& scene, BoxRaster& raster);
/// The same in shapes and text, for a vector image.
void paintTracks(QPainter& painter, const Scene& scene);

}  // namespace tb::ui
