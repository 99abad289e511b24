#pragma once

#include <QWidget>
#include <vector>

#include "core/trace/analysis/names.h"

namespace tb::ui {

std::vector<WorkClass> allClasses();

/// A name and its colour. An invalid colour leaves the swatch empty.
using Swatch = std::pair<QString, QColor>;
/// The classes that occur in any of the traces.
std::vector<Swatch> classSwatches(const std::vector<const Trace*>& traces);

/// Paints each swatch and its name, from the left of `area`.
void paintLegend(QPainter& painter, const QRect& area, const std::vector<Swatch>& swatches);

class ClassLegend : public QWidget {
 public:
  ClassLegend();
  void display(std::vector<Swatch> swatches);

 protected:
  void paintEvent(QPaintEvent* event) override;

 private:
  std::vector<Swatch> swatches_;
};

}  // namespace tb::ui
