#include "ui/charts/memory_chart.h"

#include <qcustomplot.h>

#include "ui/charts/plot_style.h"
#include "ui/widgets/parts.h"

namespace tb::ui {

MemoryChart::MemoryChart() : plot_(makePlot(this, "Memory over time")) {
  setMinimumHeight(150);
  setToolTip("Click to list what is alive at that moment.");
  plot_->axisRect()->setMinimumMargins({0, 8, 12, 0});
  plot_->xAxis->setLabelPadding(2);
  plot_->axisRect()->insetLayout()->setInsetAlignment(0, Qt::AlignTop | Qt::AlignLeft);
  plot_->axisRect()->insetLayout()->setMargins({});
  plot_->legend->setFillOrder(QCPLayoutGrid::foColumnsFirst);
  plot_->legend->setMargins({4, 0, 4, 0});
  plot_->legend->setBorderPen(Qt::NoPen);
  plot_->legend->setBrush(Qt::NoBrush);
  plot_->legend->setIconSize(12, 18);
  plot_->legend->setVisible(true);
  connect(plot_, &QCustomPlot::mousePress, this, [this](const QMouseEvent* event) {
    if (table_.rows.empty() || !plot_->axisRect()->rect().contains(event->pos())) return;
    // The row that is drawn there, so that the table lists what the chart shows.
    const double time = plot_->xAxis->pixelToCoord(event->pos().x()) * durationScale(end_).divisor;
    const auto timeOf = [](const TableRow& row) { return *row.cells[0].number; };
    const auto after = std::ranges::upper_bound(table_.rows.begin() + 1, table_.rows.end(), time, {}, timeOf);
    emit momentChosen(std::llround(timeOf(*(after - 1))));
  });
  connect(&Theme::instance(), &Theme::changed, this, &MemoryChart::plot);
}

void MemoryChart::display(Table overTime, Nanoseconds end) {
  table_ = std::move(overTime);
  end_ = static_cast<double>(end);
  plot();
}

void MemoryChart::mark(std::optional<double> moment) {
  moment_ = moment;
  plot();
}

void MemoryChart::plot() {
  using enum WorkClass;
  // The palette of the classes of work, in the order of the categories.
  constexpr WorkClass kColors[] = {Cpu, Matmul, Optimizer, Convolution, Fused, Collective, Elementwise, Copy, Unknown};
  restart(*plot_);
  plot_->legend->setTextColor(colors().muted);
  plot_->legend->setFont(scaledFont(0.87));
  const Scale time = durationScale(end_);
  QVector<double> times;
  QVector<double> heights;  // of all the categories that are still to be drawn
  for (const TableRow& row : table_.rows) {
    times.push_back(*row.cells[0].number / time.divisor);
    heights.push_back(std::accumulate(row.cells.begin() + 1, row.cells.end(), 0.0,
                                      [](double sum, const TableCell& cell) { return sum + *cell.number; }));
  }
  if (times.isEmpty()) return plot_->replot(QCustomPlot::rpQueuedReplot);
  const double peak = std::max(1.0, std::ranges::max(heights));
  const Scale bytes = byteScale(peak);
  // From the top down, each painted over the last.
  for (std::size_t column = table_.columns.size() - 1; column > 0; --column) {
    if (std::ranges::all_of(table_.rows, [&](const TableRow& row) { return row.cells[column].number == 0.0; }))
      continue;
    QCPGraph* graph = plot_->addGraph();
    graph->setName(qs(table_.columns[column].heading));
    graph->setLineStyle(QCPGraph::lsStepLeft);
    graph->setPen(Qt::NoPen);
    graph->setBrush(colorOf(kColors[(column - 1) % std::size(kColors)]));
    graph->addData(end_ / time.divisor, heights.back() / bytes.divisor);
    for (qsizetype row = 0; row < times.size(); ++row) {
      graph->addData(times[row], heights[row] / bytes.divisor);
      heights[row] -= *table_.rows[static_cast<std::size_t>(row)].cells[column].number;
    }
  }
  if (moment_) {
    auto* line = new QCPItemLine(plot_);
    line->start->setCoords(*moment_ / time.divisor, 0);
    line->end->setCoords(*moment_ / time.divisor, peak / bytes.divisor * 1.05);  // below the legend
    line->setPen(QPen(colors().accent, 2));
  }
  plot_->xAxis->setRange(times.front(), end_ / time.divisor);
  plot_->xAxis->setLabel("Time," + qs(time.unit));
  plot_->yAxis->setRange(0, peak / bytes.divisor * 1.4);  // with room for the legend
  plot_->yAxis->setLabel("Allocated," + qs(bytes.unit));
  plot_->replot(QCustomPlot::rpQueuedReplot);
}

}  // namespace tb::ui
