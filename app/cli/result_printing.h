#pragma once

#include <optional>

#include "app/cli/measuring_commands.h"
#include "core/tuning/machine.h"

namespace tb::cli {

/// Shows progress, and asks for trust if the model needs it.
RunResult measure(const Machine& machine, RunRequest request);

/// The verdict and its tables, or with --json the result after the fields of `leading`.
void printResult(const RunResult& result, const fs::path& folder, bool json, const Value::Map& leading);

}  // namespace tb::cli
