#pragma once

#include "core/tables/table.h"
#include "core/trace/analysis/scope.h"

namespace tb {

Table rooflineTable(const Trace& trace, const Scope& scope);
/// The collectives by kind, size and group, with their bus bandwidth as nccl-tests defines it; longest first.
Table collectiveTable(const Trace& trace, const Scope& scope);

}  // namespace tb
