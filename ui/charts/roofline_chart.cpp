#include "ui/charts/roofline_chart.h"

#include <qcustomplot.h>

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
    if (const Point* point = pointAt(event->pos())) emit chosen(static_cast<int>(point->row));
  });
  connect(plot_, &QCustomPlot::mouseDoubleClick, this, [this](const QMouseEvent* event) {
    if (const Point* point = pointAt(event->pos())) emit activated(static_cast<int>(point->row));
  });
  connect(plot_, &QCustomPlot::mouseMove, this, [this](const QMouseEvent* event) {
    const Point* point = pointAt(event->pos());
    plot_->setCursor(point != nullptr ? Qt::PointingHandCursor : Qt::ArrowCursor);
    plot_->setToolTip(point != nullptr ? plainTip(qs(point->caption)) : QString());
  });
  connect(&Theme::instance(), &Theme::changed, this, &RooflineChart::plot);
}

void RooflineChart::display(const Table& table) {
  content_ = plotOfRoofline(table);
  highlight(-1);
}

QString RooflineChart::note() const {
  if (content_.points.empty()) return "Nothing here has both its FLOPs and its bytes, which need record_shapes=True.";
  QStringList notes;
  if (content_.roofs.empty()) notes << "This device's peaks are not known.";
  if (content_.unplottedShare >= 0.005)
    notes << QString("%1% of the time has no point, and is only in the table.")
                 .arg(100 * content_.unplottedShare, 0, 'f', 0);
  return notes.join(' ');
}

void RooflineChart::highlight(int row) {
  highlighted_ = row;
  plot();
}

void RooflineChart::plot() {
  restart(*plot_);
  QCPRange across(1, 10);
  QCPRange up(1, 1);
  if (!content_.points.empty()) up = {content_.points.front().teraflops, content_.points.front().teraflops};
  for (const Point& point : content_.points) {
    across.expand(point.intensity);
    up.expand(point.teraflops);
  }
  for (const Roof& roof : content_.roofs) {
    across.expand(10 * roof.ridge());
    up.expand(roof.teraflops);
  }
  plot_->xAxis->setRange(across.lower / 2, across.upper * 2);
  const double forCaptions = std::max(4.0, std::pow(up.upper / up.lower, 0.25));  // a fifth of the height
  plot_->yAxis->setRange(up.lower / 2, up.upper * forCaptions);
  plotRoofs(across.lower / 2, across.upper * 2);
  for (const Point& point : content_.points) {
    QCPGraph* graph = plot_->addGraph();
    graph->addData(point.intensity, point.teraflops);
    graph->setLineStyle(QCPGraph::lsNone);
    const QPen edge =
        std::cmp_equal(point.row, highlighted_) ? QPen(colors().text, 2) : QPen(colorOf(point.work).darker(140), 1);
    graph->setScatterStyle(
        QCPScatterStyle(QCPScatterStyle::ssCircle, edge, translucent(colorOf(point.work), 0.85), point.diameter));
  }
  addCaption(*plot_, {1, 1}, note(), Qt::AlignRight | Qt::AlignBottom, QCPItemPosition::ptAxisRectRatio);
  plot_->replot(QCustomPlot::rpQueuedReplot);
}

void RooflineChart::plotRoofs(double left, double right) {
  for (const Roof& roof : content_.roofs) {
    const double slope = roof.gigabytes / 1000;
    QCPGraph* graph = plot_->addGraph();
    graph->setData({left, roof.ridge(), right}, {left * slope, roof.teraflops, roof.teraflops});
    graph->setPen(QPen(colors().muted, 1.5));
    addCaption(*plot_, {right, roof.teraflops}, QString("%1, %2 TFLOP/s").arg(qs(roof.dtype)).arg(roof.teraflops),
               Qt::AlignRight | Qt::AlignBottom);
    if (&roof == &content_.roofs.front())
      addCaption(*plot_, {3, 3 * slope}, QString("%1 GB/s").arg(roof.gigabytes), Qt::AlignRight | Qt::AlignBottom);
  }
}

std::optional<QPoint> RooflineChart::positionOf(int row) const {
  const auto point = std::ranges::find(content_.points, static_cast<std::size_t>(row), &Point::row);
  return point != content_.points.end() ? std::optional(pixelOf(*point)) : std::nullopt;
}

QPoint RooflineChart::pixelOf(const Point& point) const {
  return QPointF(plot_->xAxis->coordToPixel(point.intensity), plot_->yAxis->coordToPixel(point.teraflops)).toPoint();
}

const RooflineChart::Point* RooflineChart::pointAt(QPoint position) const {
  const auto distance = [&](const Point& point) { return QLineF(pixelOf(point), position).length(); };
  const auto nearest = std::ranges::min_element(content_.points, {}, distance);
  return nearest != content_.points.end() && distance(*nearest) <= nearest->diameter / 2 + 4 ? &*nearest : nullptr;
}

}  // namespace tb::ui
