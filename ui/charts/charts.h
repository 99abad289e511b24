#pragma once

#include <QWidget>

#include "core/results/result.h"

class QCustomPlot;

namespace tb::ui {

/// Plots each candidate's timings, median and interval on one axis from zero, overlaid on the rows of a table.
class SampleChart : public QWidget {
 public:
  /// The room under the rows for the axis.
  static constexpr int kAxisHeight = 26;

  explicit SampleChart(QWidget* parent);
  /// Plots one row for each of `rows`, in that order.
  void display(const RunResult& result, const std::vector<const CandidateResult*>& rows, const std::string& selected);

 private:
  QCustomPlot* plot_;
};

/// A candidate and the baseline, round by round: drift shows as both moving together.
class RoundChart : public QWidget {
 public:
  RoundChart();
  void display(const RunResult& result, const CandidateResult& candidate);

 private:
  QCustomPlot* plot_;
};

/// Plots each comparable candidate's step time against its peak memory, with the Pareto front.
class FrontChart : public QWidget {
 public:
  FrontChart();
  void display(const RunResult& result, const std::string& selected);

 private:
  QCustomPlot* plot_;
};

/// Plots a batch sweep of generation: new tokens a second against the time for a token.
class SweepChart : public QWidget {
 public:
  SweepChart();
  void display(const SearchRecord& search);

 private:
  QCustomPlot* plot_;
};

}  // namespace tb::ui
