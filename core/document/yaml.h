#pragma once

#include <string>

#include "core/document/value.h"

namespace tb {

/// Serializes to one line of flow-style YAML.
std::string toYamlLine(const Value& value);
/// Serializes with block-style mappings, indented by `indent` spaces and `step` more a level. Ends in a newline.
std::string toYaml(const Value& value, std::size_t indent = 0, std::size_t step = 2);

}  // namespace tb
