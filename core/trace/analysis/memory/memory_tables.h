#pragma once

#include "core/tables/table.h"
#include "core/trace/analysis/scope.h"

namespace tb {

// Both are of fullestMemory(), and have no rows without one.

/// What is alive at the scope's peak, by category, module and origin; largest first. It adds up to that peak.
Table memoryTable(const Trace& trace, const Scope& scope);
/// The bytes of each category over the scope: a row for the peak of each of up to 1,000 equal parts of its time.
Table memoryOverTimeTable(const Trace& trace, const Scope& scope);

/// Compares two of memoryTable()'s by category, largest change first. It has no rows unless both have some.
Table memoryDiffTable(const Table& before, const Table& after);

}  // namespace tb
