#pragma once

#include "core/tables/table.h"
#include "core/trace/analysis/scope.h"

namespace tb {

/// The rows of a flame graph, each after its parent: ranges, modules and the user's functions, then operators, then
/// kernels. Its widths are GPU time or, without a GPU, the time in operators.
Table stackTable(const Trace& trace, const Scope& scope);

}  // namespace tb
