#pragma once

#include "core/results/result.h"
#include "core/tables/table.h"

namespace tb {

// What a command was seen to do, for the terminal, the window and reports. `script` is as in ModelInfo.

inline constexpr const char* kStepParts[] = {"data", "forward", "backward", "optimizer", "other"};

/// Sentences on what a step is, and on the script's own settings.
Words describeScript(const Value& script);
Table scriptModelTable(const Value& script);
/// A row for each timed candidate, with the parts of its step. It has no rows unless the result is of a command.
Table stepPartsTable(const RunResult& result);
/// One row, from the script's own `parts_ms`.
Table stepPartsTable(const Value& script);

}  // namespace tb
