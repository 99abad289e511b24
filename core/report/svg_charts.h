#pragma once

#include <string>

#include "core/results/result.h"
#include "core/tables/table.h"

namespace tb {

// Inline SVG charts, coloured by the style sheet in html_report.cpp. Each is empty if there is too little to draw.

/// A strip plot of each candidate's step time in each round, on one axis from zero.
std::string sampleChart(const RunResult& result);
/// A scatter plot of step time against peak memory, with the Pareto front.
std::string frontChart(const RunResult& result);
/// The rows of a roofline table under the GPU's limits, on logarithmic axes.
std::string rooflineChart(const Table& roofline);
/// For a batch sweep of generation, a line of new tokens a second against the time for a token.
std::string sweepChart(const RunResult& result);

std::string escapedHtml(std::string_view text);

}  // namespace tb
