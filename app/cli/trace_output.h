#pragma once

#include "app/cli/trace_commands.h"
#include "core/analysis/table.h"

namespace tb::cli {

inline constexpr std::size_t kRowsInReport = 15;
inline constexpr std::size_t kRowsInJson = 5;

/// After a blank line. Prints nothing if it has no rows.
void printTable(const TraceTable& table, std::size_t top);

/// The name of the one table that the options ask for; empty if they ask for the whole report.
std::string onlyTable(const TraceArguments& arguments, bool onGpu);
/// Prints or writes it in the format that the options ask for.
void emitTable(const TraceArguments& arguments, const std::string& name, TraceTable table,
               const std::vector<std::string>& notices);

}  // namespace tb::cli
