#pragma once

#include "ui/timeline/scene.h"

namespace tb::ui {

/// Saves what the scene shows, above a legend: as SVG if the name ends so, and otherwise as a PNG of twice its size.
/// Throws Error.
void saveImage(const Scene& scene, const fs::path& path);

}  // namespace tb::ui
