#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "core/document/value.h"

namespace tb {

/// Strict JSON that a program wrote; no positions are kept. Empty if it is malformed. For users' files see parse.h.
std::optional<Value> parseJson(std::string_view text);

/// Always strict JSON: numbers that are not finite become null, and invalid UTF-8 is replaced.
std::string toJsonLine(const Value& value);
/// Indented, with a final newline.
std::string toJson(const Value& value);

}  // namespace tb
