#pragma once

#include "core/tuning/machine.h"

namespace tb {

/// The name that was asked for, or else the winner. Throws Error.
std::string choiceIn(const RunResult& result, const std::string& asked);

/// Measures the choice again, with the baseline and the rivals that were sound.
RunRequest recheckRequest(const RunResult& result, const std::string& choice, const fs::path& resultFolder);

/// Why the choice no longer stands in the new result; empty if it does.
std::optional<Finding> objectionTo(const std::string& choice, const RunResult& again);

}  // namespace tb
