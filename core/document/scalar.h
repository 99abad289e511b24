#pragma once

#include <string>
#include <string_view>

#include "core/document/value.h"

namespace tb {

/// Infers an unquoted scalar's type. Accepts the booleans of YAML 1.1 (`yes`, `off`) and the floats of 1.2 (`1e-4`).
Value typeScalar(std::string_view plain);

/// Infers the type as PyYAML does: `1e-4` and `yEs` are strings, and `010` is 8.
Value typeScalarAsPyYaml(std::string_view plain);

/// Serializes a scalar so that YAML 1.1 and 1.2 read the same value, in block and flow context alike.
std::string scalarToYaml(const Value& scalar);

/// A scalar as the user wrote it, without quotes: `no` stays "no". Empty for a collection.
std::string spelling(const Value& scalar);

}  // namespace tb
