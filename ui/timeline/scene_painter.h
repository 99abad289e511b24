#pragma once

#include <QSize>

#include "ui/timeline/scene.h"

class QPainter;

namespace tb::ui {

inline constexpr int kRulerHeight = 26;
inline constexpr int kGutterWidth = 176;

struct Frame {
  QSize size;
  TimeWindow window;
  int scroll = 0;
  std::optional<SliceRef> selection = {};
  std::vector<SliceRef> linked = {};  // to the selection, by a launch
  std::optional<TimeRange> range = {};
};

/// Needs no widget, so it also draws on an image.
void paintScene(QPainter& painter, const Scene& scene, const Frame& frame);

}  // namespace tb::ui
