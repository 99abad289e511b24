#pragma once

#include <string_view>

#include "core/document/value.h"
#include "core/results/result.h"

namespace tb {

inline constexpr std::string_view kResultFormat = "tunebench-result";
inline constexpr int kResultVersion = 1;

/// The content of result.json.
Value toValue(const RunResult& result);
/// Reads result.json; an unfinished run is read as stopped. Throws Error for another format or version.
RunResult resultFromValue(const Value& value);

}  // namespace tb
