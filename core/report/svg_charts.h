#pragma once

#include <string>

#include "core/results/result.h"

namespace tb {

// For html_report.cpp, whose style sheet colours them. Each is empty if there is too little to draw.

/// A row of each candidate's rounds, on one axis from zero.
std::string sampleChart(const RunResult& result);
/// Time against memory, with the Pareto front.
std::string frontChart(const RunResult& result);

std::string escapedHtml(std::string_view text);

}  // namespace tb
