#pragma once

#include <QWidget>
#include <vector>

#include "core/trace/analysis/names.h"

namespace tb::ui {

std::vector<WorkClass> allClasses();

/// A name and its colour. An invalid colour leaves the swatch empty.
using Swatch = std::pair<QString, QColor>;
std::vector<Swatch> classSwatches();

/// Paints each swatch and its name, from the left of `area`.
void paintLegend(QPainter& painter, const QRect& area, const std::vector<Swatch>& swatches);

class ClassLegend : public QWidget {
 public:
  ClassLegend();

 protected:
  void paintEvent(QPaintEvent* event) override;
};

}  // namespace tb::ui
