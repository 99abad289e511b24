#pragma once

#include "ui/timeline/scene.h"

class QPainter;

namespace tb::ui {

/// Paints over the tracks: the steps in focus, the selection with its arrows, the range, marks and pins. With a
/// pointer, it also highlights what is under it.
void paintOverlay(QPainter& painter, const Scene& scene, std::optional<QPoint> pointer = {});

/// The clickable area of a track's pin.
QRect pinRect(const PlacedRow& placed);

}  // namespace tb::ui
