#pragma once

#include <QColor>

#include "ui/timeline/scene.h"

namespace tb::ui {

/// A filled rectangle aligned to the bottom of its row, in device pixels.
struct Box {
  static constexpr LabelId kUnlabelled = std::numeric_limits<LabelId>::max();

  int left = 0;
  int right = 0;  // one past
  int height = 0;
  QRgb color = 0;
  LabelId label = kUnlabelled;  // if there is room for it
};

/// The opaque colours of boxes, worked out from the theme on the GUI thread.
struct BoxColors {
  BoxColors();

  QRgb byClass[kWorkClasses]{};
  QRgb range = 0;  // modules, ranges and frames, which only contain the work
  QRgb dimmed[kWorkClasses]{};
  QRgb match = 0;  // for search matches that have no hue of their own
  QRgb counter = 0;
};

/// The boxes of a lane or a counter in the scene's time window, from left to right. Any thread may call it.
std::vector<Box> boxesOf(const Scene& scene, const PlacedRow& placed, const BoxColors& colors, double pixelRatio);

}  // namespace tb::ui
