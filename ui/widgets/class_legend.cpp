#include "ui/widgets/class_legend.h"

#include <QPainter>

#include "ui/base/strings.h"
#include "ui/theme/theme.h"

namespace tb::ui {
namespace {

constexpr int kSwatch = 9;
constexpr int kAroundName = kSwatch + 5 + 12;

QFont legendFont() {
  return scaledFont(0.87);
}

}  // namespace

std::vector<WorkClass> allClasses() {
  std::vector<WorkClass> classes(kWorkClasses);
  for (std::size_t index = 0; index < kWorkClasses; ++index) classes[index] = static_cast<WorkClass>(index);
  return classes;
}

std::vector<Swatch> classSwatches(const std::vector<const Trace*>& traces) {
  std::array<bool, kWorkClasses> occurs{};
  for (const Trace* trace : traces) {
    for (const Label& label : trace->labels) occurs[static_cast<std::size_t>(label.work)] |= label.count > 0;
  }
  std::vector<Swatch> swatches;
  for (const WorkClass work : allClasses()) {
    if (occurs[static_cast<std::size_t>(work)]) swatches.emplace_back(qs(nameOf(work)), colorOf(work));
  }
  return swatches;
}

void paintLegend(QPainter& painter, const QRect& area, const std::vector<Swatch>& swatches) {
  painter.save();
  painter.setFont(legendFont());
  painter.setRenderHint(QPainter::Antialiasing);
  int x = area.left();
  for (const auto& [name, color] : swatches) {
    if (x + kSwatch + 5 + painter.fontMetrics().horizontalAdvance(name) > area.right()) break;
    painter.setPen(color.isValid() ? color : colors().faint);
    painter.setBrush(color.isValid() ? QBrush(color) : QBrush());
    painter.drawRoundedRect(QRectF(x + 0.5, area.center().y() - 3.5, kSwatch - 1, kSwatch - 1), 2, 2);
    painter.setPen(colors().muted);
    painter.drawText(QRect(x + kSwatch + 5, area.top(), 400, area.height()), Qt::AlignVCenter, name);
    x += painter.fontMetrics().horizontalAdvance(name) + kAroundName;
  }
  painter.restore();
}

ClassLegend::ClassLegend() {
  setFixedHeight(QFontMetrics(legendFont()).height());
  setAccessibleName("Colours of the classes of work");
}

void ClassLegend::display(std::vector<Swatch> swatches) {
  swatches_ = std::move(swatches);
  update();
}

void ClassLegend::paintEvent(QPaintEvent* /*event*/) {
  QPainter painter(this);
  paintLegend(painter, rect(), swatches_);
}

}  // namespace tb::ui
