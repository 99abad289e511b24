#pragma once

#include "core/analysis/diff.h"
#include "core/analysis/table.h"

namespace tb {

/// They are among the names of summaryTables() too.
inline constexpr std::string_view kDiffTables[] = {"classes", "kernels", "operators", "modules"};

/// The name must be one of kDiffTables.
TraceTable diffTable(std::string_view name, const TraceDiff& diff);

/// For `trace diff --json`, with the `top` largest changes of each table but the classes.
Value toValue(const TraceDiff& diff, std::size_t top);

}  // namespace tb
