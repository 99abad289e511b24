#pragma once

#include "core/tables/table.h"
#include "core/trace/analysis/summary.h"

namespace tb {

/// Something in a trace that costs time, and could be changed.
struct TraceFinding {
  std::string code;     // "layout_conversions"
  std::string message;  // the evidence, and what to try
  std::string setting;  // "memory_format: channels_last"; empty if the remedy is not a setting
  /// The most that mending it alone could save, in nanoseconds, for one step and one GPU. Gains do not add up.
  double gain = 0;
  SliceIndex slice = kNoSlice;  // where to see it
};

/// The findings for the summary's typical scope, largest gain first.
std::vector<TraceFinding> findingsOf(const Trace& trace, const TraceSummary& summary);
Table findingTable(const Trace& trace, const TraceSummary& summary);

}  // namespace tb
