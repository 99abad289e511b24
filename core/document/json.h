#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "core/document/value.h"

namespace tb {

/// Parses strict, machine-written JSON without keeping positions. Empty if malformed. For users' files see parse.h.
std::optional<Value> parseJson(std::string_view text);

/// Serializes to one line of strict JSON: non-finite numbers become null, and invalid UTF-8 is replaced.
std::string toJsonLine(const Value& value);
/// Like toJsonLine(), but indented and with a final newline.
std::string toJson(const Value& value);

}  // namespace tb
