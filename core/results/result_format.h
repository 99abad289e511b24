#pragma once

#include <string_view>

#include "core/document/value.h"
#include "core/results/result.h"

namespace tb {

inline constexpr std::string_view kResultFormat = "tunebench-result";
inline constexpr int kResultVersion = 1;

/// The content of result.json.
Value toValue(const RunResult& result);
/// Throws Error for something else, or a newer version. A run that was still going is read as stopped.
RunResult resultFromValue(const Value& value);

}  // namespace tb
