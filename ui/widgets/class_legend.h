#pragma once

#include <QWidget>
#include <vector>

#include "core/analysis/names.h"

namespace tb::ui {

std::vector<WorkClass> allClasses();

/// A swatch and a name for each class, from the left of `area`, and then an empty one for `idleName` if it is given.
/// Returns where it ends.
int paintLegend(QPainter& painter, const QRect& area, const std::vector<WorkClass>& classes,
                const QString& idleName = {});

class ClassLegend : public QWidget {
 public:
  ClassLegend();

 protected:
  void paintEvent(QPaintEvent* event) override;
};

}  // namespace tb::ui
