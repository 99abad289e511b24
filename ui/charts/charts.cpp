#include "ui/charts/charts.h"

#include <qcustomplot.h>

#include "core/base/units.h"
#include "core/measure/verdict/goal.h"
#include "core/measure/verdict/statistics.h"
#include "ui/charts/plot_style.h"
#include "ui/widgets/parts.h"

namespace tb::ui {
namespace {

/// Labels milliseconds in the unit that suits the axis.
class DurationTicker : public QCPAxisTicker {
 public:
  explicit DurationTicker(double longestMs) : scale_(durationScale(longestMs * 1e6)) { setTickCount(4); }

 protected:
  QString getTickLabel(double tick, const QLocale& /*locale*/, QChar /*format*/, int /*precision*/) override {
    return tick == 0 ? "0" : QString::number(tick * 1e6 / scale_.divisor) + qs(scale_.unit);
  }

 private:
  Scale scale_;
};

void setDurationAxis(QCPAxis& axis, double longestMs) {
  axis.setRange(0, longestMs * 1.06);
  axis.setTicker(QSharedPointer<DurationTicker>::create(longestMs));
}

void addLine(QCustomPlot& plot, QPointF from, QPointF to, const QPen& pen) {
  auto* line = new QCPItemLine(&plot);
  line->start->setCoords(from);
  line->end->setCoords(to);
  line->setPen(pen);
}

void addPoints(QCustomPlot& plot, const QVector<double>& x, const QVector<double>& y, const QCPScatterStyle& style) {
  QCPGraph* graph = plot.addGraph();
  graph->setData(x, y);
  graph->setLineStyle(QCPGraph::lsNone);
  graph->setPen(Qt::NoPen);  // a style without a pen would borrow this one
  graph->setScatterStyle(style);
}

void addSampleRow(QCustomPlot& plot, const CandidateResult& candidate, double row, const QColor& color) {
  const std::vector<double> samplesMs = candidate.comparableSamplesMs();
  QVector<double> heights;
  for (std::size_t round = 0; round < samplesMs.size(); ++round) {
    heights.push_back(row + (std::fmod(static_cast<double>(round) * 0.618, 1.0) - 0.5) * 0.5);  // an even scatter
  }
  addPoints(plot, {samplesMs.begin(), samplesMs.end()}, heights,
            QCPScatterStyle(QCPScatterStyle::ssCircle, QPen(Qt::NoPen), translucent(color, 0.3), 5));
  if (const auto interval = medianInterval(samplesMs)) {
    const QPen pen(color, 1.5);
    addLine(plot, {interval->low, row}, {interval->high, row}, pen);
    for (const double end : {interval->low, interval->high}) addLine(plot, {end, row - 0.17}, {end, row + 0.17}, pen);
  }
  addPoints(plot, {*candidate.medianMs}, {row},
            QCPScatterStyle(QCPScatterStyle::ssCircle, QPen(colors().surface, 1.5), color, 10));
}

}  // namespace

SampleChart::SampleChart(QWidget* parent) : QWidget(parent), plot_(makePlot(this, "Step times")) {
  setAttribute(Qt::WA_TransparentForMouseEvents);
  plot_->axisRect()->setAutoMargins(QCP::msNone);
  plot_->axisRect()->setMargins({12, 0, 20, kAxisHeight});
  plot_->axisRect()->setMinimumSize(1, 1);
  plot_->yAxis->setVisible(false);
  plot_->yAxis->setRangeReversed(true);
}

void SampleChart::display(const RunResult& result, const std::vector<const CandidateResult*>& rows,
                          const std::string& selected) {
  restart(*plot_);
  const auto rowCount = static_cast<double>(rows.size());
  double longest = 0;
  for (std::size_t row = 0; row < rows.size(); ++row) {
    const CandidateResult& candidate = *rows[row];
    if (!candidate.medianMs || candidate.samplesMs.empty()) continue;
    // One stall should not squeeze every other sample against the left edge.
    const double slowest = std::ranges::max(candidate.comparableSamplesMs());
    longest = std::max(longest, std::min(slowest, *candidate.medianMs * 1.5));
    const bool isBaseline = candidate.name == result.baseline;
    if (isBaseline)
      addLine(*plot_, {*candidate.medianMs, -0.5}, {*candidate.medianMs, rowCount},
              QPen(colors().muted, 1, Qt::DotLine));
    addSampleRow(*plot_, candidate, static_cast<double>(row),
                 candidate.name == selected ? colors().accent
                 : isBaseline               ? colors().muted
                                            : colors().text);
  }
  plot_->xAxis->setVisible(longest > 0);
  plot_->yAxis->setRange(-0.5, rowCount - 0.5);
  if (longest > 0) setDurationAxis(*plot_->xAxis, longest);
  plot_->replot(QCustomPlot::rpQueuedReplot);
}

RoundChart::RoundChart() : plot_(makePlot(this, "Step time in each round")) {
  setMinimumSize(260, 170);
  plot_->xAxis->grid()->setVisible(false);
  plot_->xAxis->setLabel("Round");
  plot_->xAxis->setLabelPadding(0);
  auto wholeRounds = QSharedPointer<QCPAxisTickerFixed>::create();
  wholeRounds->setScaleStrategy(QCPAxisTickerFixed::ssMultiples);
  plot_->xAxis->setTicker(wholeRounds);
  plot_->axisRect()->setMinimumMargins({0, 8, 12, 0});
  plot_->axisRect()->insetLayout()->setInsetAlignment(0, Qt::AlignBottom | Qt::AlignRight);
  plot_->legend->setVisible(true);
  plot_->legend->setBorderPen(Qt::NoPen);
  plot_->legend->setIconSize(18, 18);
  plot_->legend->setFillOrder(QCPLayoutGrid::foColumnsFirst);
  plot_->legend->setMargins({4, 1, 4, 1});
  plot_->axisRect()->insetLayout()->setMargins({0, 0, 0, 2});
}

void RoundChart::display(const RunResult& result, const CandidateResult& candidate) {
  restart(*plot_);
  plot_->legend->setBrush(translucent(colors().surface, 0.85));
  plot_->legend->setTextColor(colors().text);
  plot_->legend->setFont(scaledFont(0.87));
  double longest = 0;
  const auto addSeries = [&](const std::string& name, const std::vector<double>& samplesMs, const QColor& color) {
    if (samplesMs.empty()) return;
    QCPGraph* graph = plot_->addGraph();
    graph->setName(qs(elided(name, 32)));
    graph->setPen(QPen(color, 1.5));
    for (std::size_t round = 0; round < samplesMs.size(); ++round)
      graph->addData(static_cast<double>(round + 1), samplesMs[round]);
    longest = std::max(longest, *std::max_element(samplesMs.begin(), samplesMs.end()));
  };
  addSeries(result.baseline, candidate.baselineSamplesMs, colors().muted);
  addSeries(candidate.name, candidate.samplesMs, colors().accent);
  plot_->xAxis->setRange(1, static_cast<double>(std::max<std::size_t>(2, candidate.samplesMs.size())));
  if (longest > 0) setDurationAxis(*plot_->yAxis, longest);
  plot_->replot(QCustomPlot::rpQueuedReplot);
}

FrontChart::FrontChart() : plot_(makePlot(this, "Time against memory")) {
  setMinimumSize(260, 170);
  plot_->axisRect()->setMinimumMargins({0, 8, 12, 0});
  plot_->yAxis->ticker()->setTickCount(4);
}

void FrontChart::display(const RunResult& result, const std::string& selected) {
  restart(*plot_);
  std::vector<const CandidateResult*> points;
  double longest = 0;
  double largest = 0;
  for (const CandidateResult& one : result.candidates) {
    if (!comparableStepMs(result, one) || !one.peakMemoryBytes || one.fellBack()) continue;
    points.push_back(&one);
    longest = std::max(longest, *comparableStepMs(result, one));
    largest = std::max(largest, static_cast<double>(*one.peakMemoryBytes));
  }
  const Scale bytes = byteScale(largest);
  const auto placeOf = [&](const CandidateResult* one) {
    return QPointF(*comparableStepMs(result, *one), static_cast<double>(*one->peakMemoryBytes) / bytes.divisor);
  };
  QCPGraph* front = plot_->addGraph();
  front->setLineStyle(QCPGraph::lsStepLeft);
  front->setPen(QPen(translucent(colors().accent, 0.6), 1.5));
  for (const CandidateResult* one : paretoFront(result)) front->addData(placeOf(one).x(), placeOf(one).y());
  for (const CandidateResult* one : points) {
    const QPointF place = placeOf(one);
    const QColor color = one->name == selected ? colors().accent
                         : one->onParetoFront  ? colors().text
                                               : translucent(colors().muted, 0.5);
    addPoints(*plot_, {place.x()}, {place.y()},
              QCPScatterStyle(QCPScatterStyle::ssCircle, QPen(colors().surface, 1.5), color, 10));
    if (one->name != selected) continue;
    auto* label = new QCPItemText(plot_);
    label->position->setCoords(place);
    label->setText(qs(elided(one->name, 28)));
    label->setPositionAlignment(Qt::AlignBottom | (place.x() > longest / 2 ? Qt::AlignRight : Qt::AlignLeft));
    label->setPadding({0, 0, 0, 6});
    label->setFont(scaledFont(0.87));
    label->setColor(color);
  }
  if (longest > 0) setDurationAxis(*plot_->xAxis, longest);
  plot_->yAxis->setRange(0, std::max(largest, 1.0) / bytes.divisor * 1.2);
  plot_->yAxis->setLabel("Peak memory," + qs(bytes.unit));
  plot_->replot(QCustomPlot::rpQueuedReplot);
}

SweepChart::SweepChart() : plot_(makePlot(this, "Throughput against the time for a token")) {
  setMinimumSize(260, 200);
  plot_->axisRect()->setMinimumMargins({0, 8, 12, 0});
  plot_->xAxis->setLabel("Each token");
  plot_->yAxis->setLabel("New tokens a second");
  plot_->yAxis->ticker()->setTickCount(4);
}

void SweepChart::display(const SearchRecord& search) {
  restart(*plot_);
  QPointF last, largest;
  for (const BatchPoint& point : search.sweep) {
    const QPointF place(point.tokenMs.value_or(0), point.tokensPerSecond.value_or(0));
    const QColor color = point.batchSize == search.bestBatchSize ? colors().accent : colors().muted;
    if (!last.isNull()) addLine(*plot_, last, place, QPen(translucent(colors().muted, 0.6), 1.5));
    addPoints(*plot_, {place.x()}, {place.y()},
              QCPScatterStyle(QCPScatterStyle::ssCircle, QPen(colors().surface, 1.5), color, 10));
    auto* label = new QCPItemText(plot_);
    label->position->setCoords(place);
    label->setText(QString("batch %1").arg(point.batchSize));
    label->setPositionAlignment(Qt::AlignVCenter | Qt::AlignRight);
    label->setPadding({0, 0, 10, 0});
    label->setFont(scaledFont(0.87));
    label->setColor(color);
    last = place;
    largest = {std::max(largest.x(), place.x()), std::max(largest.y(), place.y())};
  }
  if (largest.x() > 0) setDurationAxis(*plot_->xAxis, largest.x());
  plot_->yAxis->setRange(0, std::max(largest.y(), 1.0) * 1.15);
  plot_->replot(QCustomPlot::rpQueuedReplot);
}

}  // namespace tb::ui
