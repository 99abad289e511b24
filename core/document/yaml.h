#pragma once

#include <string>

#include "core/document/value.h"

namespace tb {

/// On one line, in flow style.
std::string toYamlLine(const Value& value);
/// Mappings in block style, every line ended and indented by `indent` spaces, and `step` more for each level.
std::string toYaml(const Value& value, std::size_t indent = 0, std::size_t step = 2);

}  // namespace tb
