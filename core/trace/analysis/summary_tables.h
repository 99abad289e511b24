#pragma once

#include <span>

#include "core/tables/table.h"
#include "core/trace/analysis/names.h"
#include "core/trace/analysis/summary.h"

namespace tb {

struct SummaryTable {
  std::string_view name;   // on the command line
  std::string_view title;  // shared by the views of one subject
  std::string_view view;
  Table (*make)(const Trace& trace, const TraceSummary& summary);
  /// Whether the trace has any data for this table.
  bool (*applies)(const Trace& trace, const TraceSummary& summary);
};

std::span<const SummaryTable> summaryTables();
/// Builds the table of that name, which must be one of summaryTables().
Table summaryTable(std::string_view name, const Trace& trace, const TraceSummary& summary);

/// The output of `trace summary --json`, with the `top` largest kernels, operators, modules and ranges.
Value toValue(const Trace& trace, const TraceSummary& summary, std::size_t top);

}  // namespace tb
