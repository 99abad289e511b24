#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "core/document/value.h"

namespace tb {

/// Parses text as Python's ast.literal_eval does, with tuples and sets as lists. Empty if it is not a literal.
std::optional<Value> parsePythonLiteral(std::string_view text);

/// Python's repr(), on one line.
std::string toPython(const Value& value);

/// Python's json.dumps() with its default options, byte for byte.
std::string toPythonJson(const Value& value);

/// Python's bool().
bool isTruthy(const Value& value);

}  // namespace tb
