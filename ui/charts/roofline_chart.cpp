#include "ui/charts/roofline_chart.h"

#include <qcustomplot.h>

#include "core/base/text.h"
#include "ui/charts/plot_style.h"
#include "ui/widgets/parts.h"

namespace tb::ui {
namespace {

void addCaption(QCustomPlot& plot, QPointF place, const QString& text, Qt::Alignment alignment,
                QCPItemPosition::PositionType type = QCPItemPosition::ptPlotCoords) {
  auto* label = new QCPItemText(&plot);
  label->position->setType(type);
  label->position->setCoords(place);
  label->setText(text);
  label->setPositionAlignment(alignment);
  label->setPadding({4, 2, 4, 2});
  label->setFont(scaledFont(0.85));
  label->setColor(colors().muted);
}

}  // namespace

RooflineChart::RooflineChart() : plot_(makePlot(this, "Roofline")) {
  setMinimumHeight(150);
  plot_->axisRect()->setMinimumMargins({0, 8, 12, 0});
  for (QCPAxis* axis : {plot_->xAxis, plot_->yAxis}) {
    axis->setScaleType(QCPAxis::stLogarithmic);
    axis->setTicker(QSharedPointer<QCPAxisTickerLog>::create());
    axis->setLabelPadding(2);
  }
  plot_->xAxis->setLabel("FLOP/byte");
  plot_->yAxis->setLabel("TFLOP/s");
  connect(plot_, &QCustomPlot::mousePress, this, [this](const QMouseEvent* event) {
    if (const Point* point = pointAt(event->pos())) emit chosen(point->row);
  });
  connect(plot_, &QCustomPlot::mouseDoubleClick, this, [this](const QMouseEvent* event) {
    if (const Point* point = pointAt(event->pos())) emit activated(point->row);
  });
  connect(plot_, &QCustomPlot::mouseMove, this, [this](const QMouseEvent* event) {
    const Point* point = pointAt(event->pos());
    plot_->setCursor(point != nullptr ? Qt::PointingHandCursor : Qt::ArrowCursor);
    plot_->setToolTip(point != nullptr ? plainTip(point->tip) : QString());
  });
  connect(&Theme::instance(), &Theme::changed, this, &RooflineChart::plot);
}

void RooflineChart::display(const Table& table) {
  constexpr std::size_t kMostPoints = 500;
  points_.clear();
  roofs_.clear();
  highlighted_ = -1;
  double longest = 1;
  double unplotted = 0;
  double all = 0;
  for (std::size_t index = 0; index < table.rows.size(); ++index) {
    const auto cell = [&](std::string_view key) -> const TableCell& { return cellOf(table, index, key); };
    const double time = cell("gpu_us").number.value_or(cell("cpu_us").number.value_or(0));
    const QPointF place(cell("flops_per_byte").number.value_or(0), cell("tflops_per_s").number.value_or(0));
    all += time;
    if (place.x() <= 0 || place.y() <= 0 || points_.size() == kMostPoints) {
      unplotted += time;
      continue;
    }
    const WorkClass work = table.rows[index].work.value_or(WorkClass::Other);
    longest = std::max(longest, time);
    points_.push_back(
        {static_cast<int>(index), place, time, colorOf(work),
         qs(cell("operator").text + " " + elided(cell("shapes").text, 200) + "\n" + formatDuration(time))});
    const Roof roof{isProduct(work) ? qs(cell("dtype").text) : "float32", cell("peak_tflops_per_s").number.value_or(0),
                    cell("peak_gb_per_s").number.value_or(0)};
    if (roof.teraflops > 0 && roof.gigabytes > 0 && std::ranges::count(roofs_, roof.teraflops, &Roof::teraflops) == 0)
      roofs_.push_back(roof);
  }
  for (Point& point : points_) point.diameter = std::max(7.0, 24 * std::sqrt(point.diameter / longest));
  std::ranges::stable_sort(points_, std::greater(), &Point::diameter);
  note_ = points_.empty()  ? "Nothing here has both its FLOPs and its bytes. Record with record_shapes=True."
          : roofs_.empty() ? "This device's peaks are not known."
                           : "";
  if (!points_.empty() && unplotted >= all / 200)
    note_ += QString(" %1% of the time has no point, and is only in the table.").arg(100 * unplotted / all, 0, 'f', 0);
  plot();
}

void RooflineChart::highlight(int row) {
  highlighted_ = row;
  plot();
}

void RooflineChart::plot() {
  restart(*plot_);
  QCPRange across(1, 10);
  QCPRange up(1, 1);
  if (!points_.empty()) up = {points_.front().place.y(), points_.front().place.y()};
  for (const Point& point : points_) {
    across.expand(point.place.x());
    up.expand(point.place.y());
  }
  for (const Roof& roof : roofs_) {
    across.expand(10 * 1000 * roof.teraflops / roof.gigabytes);
    up.expand(roof.teraflops);
  }
  plot_->xAxis->setRange(across.lower / 2, across.upper * 2);
  plot_->yAxis->setRange(up.lower / 2, up.upper * 4);
  plotRoofs(across.lower / 2, across.upper * 2);
  for (const Point& point : points_) {
    QCPGraph* graph = plot_->addGraph();
    graph->addData(point.place.x(), point.place.y());
    graph->setLineStyle(QCPGraph::lsNone);
    const QPen edge = point.row == highlighted_ ? QPen(colors().text, 2) : QPen(point.color.darker(140), 1);
    graph->setScatterStyle(
        QCPScatterStyle(QCPScatterStyle::ssCircle, edge, translucent(point.color, 0.85), point.diameter));
  }
  addCaption(*plot_, {1, 1}, note_.trimmed(), Qt::AlignRight | Qt::AlignBottom, QCPItemPosition::ptAxisRectRatio);
  plot_->replot(QCustomPlot::rpQueuedReplot);
}

void RooflineChart::plotRoofs(double left, double right) {
  for (const Roof& roof : roofs_) {
    const double slope = roof.gigabytes / 1000;
    QCPGraph* graph = plot_->addGraph();
    graph->setData({left, roof.teraflops / slope, right}, {left * slope, roof.teraflops, roof.teraflops});
    graph->setPen(QPen(colors().muted, 1.5));
    addCaption(*plot_, {right, roof.teraflops}, QString("%1, %2 TFLOP/s").arg(roof.name).arg(roof.teraflops),
               Qt::AlignRight | Qt::AlignBottom);
    if (&roof == &roofs_.front())
      addCaption(*plot_, {3, 3 * slope}, QString("%1 GB/s").arg(roof.gigabytes), Qt::AlignRight | Qt::AlignBottom);
  }
}

std::optional<QPoint> RooflineChart::positionOf(int row) const {
  const auto point = std::ranges::find(points_, row, &Point::row);
  if (point == points_.end()) return std::nullopt;
  return QPointF(plot_->xAxis->coordToPixel(point->place.x()), plot_->yAxis->coordToPixel(point->place.y())).toPoint();
}

const RooflineChart::Point* RooflineChart::pointAt(QPoint position) const {
  const auto distance = [&](const Point& point) { return QLineF(*positionOf(point.row), position).length(); };
  const auto nearest = std::ranges::min_element(points_, {}, distance);
  return nearest != points_.end() && distance(*nearest) <= nearest->diameter / 2 + 4 ? &*nearest : nullptr;
}

}  // namespace tb::ui
