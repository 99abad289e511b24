#pragma once

#include "core/tables/table.h"
#include "core/trace/analysis/diff.h"
#include "core/trace/analysis/names.h"

namespace tb {

/// The names of a diff's tables. summaryTables() uses the same names.
inline constexpr std::string_view kDiffTables[] = {"classes", "kernels", "operators", "modules"};

/// Builds one table of a diff. The name must be one of kDiffTables.
Table diffTable(std::string_view name, const TraceDiff& diff);

/// The output of `trace diff --json`, with the `top` largest changes of each table and all the classes.
Value toValue(const TraceDiff& diff, std::size_t top);

}  // namespace tb
