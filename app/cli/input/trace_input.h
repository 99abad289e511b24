#pragma once

#include "app/cli/input/trace_arguments.h"
#include "core/trace/analysis/scope.h"

namespace tb::cli {

/// Reads a trace, with progress on a terminal, and prints its notices, each after `prefix`.
Trace loadTrace(const std::string& path, const std::string& prefix = {});

/// Throws Error for options that cannot be met, so call it before reading a trace.
void checkOptions(const TraceArguments& arguments);

/// What --step, --from and --to ask for, if anything. In a diff, each may give two values, as "3,5".
std::optional<Scope> chosenScope(const Trace& trace, const TraceArguments& arguments, bool isSecond = false);

}  // namespace tb::cli
