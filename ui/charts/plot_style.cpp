#include "ui/charts/plot_style.h"

#include <qcustomplot.h>

#include "ui/widgets/parts.h"

namespace tb::ui {

QCustomPlot* makePlot(QWidget* host, const QString& name) {
  auto* plot = new QCustomPlot;
  plot->setAccessibleName(name);
  plot->setFocusPolicy(Qt::NoFocus);
  plot->setAttribute(Qt::WA_OpaquePaintEvent, false);
  plot->setBackground(Qt::transparent);
  plot->setPlottingHint(QCP::phCacheLabels, false);  // cached labels are blurred on scaled screens
  makeColumn(host)->addWidget(plot);
  return plot;
}

void restart(QCustomPlot& plot) {
  plot.clearPlottables();
  plot.clearItems();
  for (QCPAxis* axis : {plot.xAxis, plot.yAxis}) {
    axis->setBasePen(axis == plot.xAxis ? QPen(colors().line) : QPen(Qt::NoPen));
    axis->setTickPen(Qt::NoPen);
    axis->setSubTicks(false);
    axis->setTickLabelColor(colors().muted);
    axis->setTickLabelFont(scaledFont(0.85));
    axis->setLabelColor(colors().muted);
    axis->setLabelFont(scaledFont(0.85));
    axis->grid()->setPen(QPen(translucent(colors().line, 0.6)));
    axis->grid()->setZeroLinePen(QPen(colors().line));
  }
}

}  // namespace tb::ui
