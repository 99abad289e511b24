#pragma once

#include <unordered_map>

#include "core/tables/table.h"
#include "core/trace/analysis/summary.h"

namespace tb {

// What only our own runs' traces say. See TraceNote.

/// The FLOP/s that the run measured for a dtype or, for "bandwidth", the bytes a second.
std::optional<double> measuredPeak(const Trace& trace, std::string_view of);

/// Finds the note on a module's range.
class ModuleNotes {
 public:
  explicit ModuleNotes(const Trace& trace);
  /// One of its fields: "type", "function" or "called_at". Empty if there is none.
  std::string_view of(const Label& label, std::string_view field) const;

 private:
  const Trace& trace_;
  std::unordered_map<std::string_view, const TraceNote*> byPath_;
};

bool hasNote(const Trace& trace, std::string_view kind);
/// The note on one of Inductor's kernels, or null.
const TraceNote* generatedKernel(const Trace& trace, std::string_view name);
/// Inductor's kernels that ran in the scope, longest first, with their operators, source lines and code.
Table generatedCodeTable(const Trace& trace, const TraceSummary& summary);

}  // namespace tb
