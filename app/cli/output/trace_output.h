#pragma once

#include "app/cli/input/trace_arguments.h"
#include "core/tables/table.h"

namespace tb::cli {

inline constexpr std::size_t kRowsInReport = 15;
inline constexpr std::size_t kRowsInJson = 5;

/// The name of the one table that the options ask for; empty if they ask for the whole report.
std::string onlyTable(const TraceArguments& arguments, bool onGpu);
/// Prints a table of findings as a list, since their messages are long.
void printTraceFindings(const Table& findings, std::size_t top);
/// Prints one table or writes it to a file, in the format that the options ask for.
void emitTable(const TraceArguments& arguments, const std::string& name, Table table,
               const std::vector<std::string>& notices);

}  // namespace tb::cli
