#pragma once

#include <span>

#include "core/analysis/summary.h"
#include "core/analysis/table.h"

namespace tb {

struct SummaryTable {
  std::string_view name;  // on the command line
  std::string_view title;
  TraceTable (*make)(const Trace& trace, const TraceSummary& summary);
  /// Whether there is anything of the kind.
  bool (*applies)(const Trace& trace, const TraceSummary& summary);
};

std::span<const SummaryTable> summaryTables();
/// The name must be one of theirs.
TraceTable summaryTable(std::string_view name, const Trace& trace, const TraceSummary& summary);

/// For `trace summary --json`, with the `top` largest kernels, operators, modules and ranges.
Value toValue(const Trace& trace, const TraceSummary& summary, std::size_t top);

}  // namespace tb
