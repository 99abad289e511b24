#pragma once

#include <optional>

#include "app/cli/input/model_arguments.h"
#include "core/machines/machine.h"

namespace tb::cli {

inline constexpr const char* kResults = "tunebench-results";

/// The folder that --out names, or else a new one for a run of that name.
inline fs::path resultFolderFor(const std::string& given, const std::string& name) {
  return given.empty() ? ResultFolder::freshPath(kResults, name) : fs::path(given);
}

/// Runs the request with a progress line. If the model needs trust, asks for it and runs again.
RunResult measure(const Machine& machine, RunRequest request);

/// Prints the verdict and its tables, or with --json the fields of `leading` followed by the result.
void printResult(const RunResult& result, const fs::path& folder, bool json, const Value::Map& leading);

}  // namespace tb::cli
