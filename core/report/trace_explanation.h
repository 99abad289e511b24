#pragma once

#include <optional>
#include <string>

#include "core/results/result_folder.h"
#include "core/tables/table.h"

namespace tb {

/// What the median traced step of a result's winner, or else of its baseline, says. Any table may have no rows.
struct TraceExplanation {
  std::string candidate;
  std::string heading;  // "Why it is faster"
  std::string sentence;
  Table classes;  // against the baseline's, if that is another candidate and has a trace
  Table roofline;
  Table memory;
};

/// Empty if that candidate's trace is missing or cannot be read.
std::optional<TraceExplanation> explainByTraces(const RunResult& result, const ResultFolder& folder);

}  // namespace tb
