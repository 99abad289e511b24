#pragma once

#include "core/tables/table.h"
#include "core/trace/analysis/totals.h"

namespace tb {

/// The table of totals over `scope`, in their order, with the columns that suit their kind.
Table totalsTable(const Trace& trace, const Scope& scope, const std::vector<Total>& totals, SliceKind kind);

}  // namespace tb
