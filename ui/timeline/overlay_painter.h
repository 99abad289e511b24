#pragma once

#include "ui/timeline/scene.h"

class QPainter;

namespace tb::ui {

/// Over the tracks: the steps in focus, the selection with its arrows, the range, marks and pins. With a pointer, also
/// what is under it.
void paintOverlay(QPainter& painter, const Scene& scene, std::optional<QPoint> pointer = {});

/// Where a track's pin is clicked.
QRect pinRect(const PlacedRow& placed);

}  // namespace tb::ui
