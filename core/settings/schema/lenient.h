#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "core/settings/schema/schema.h"

namespace tb {

/// Normalizes a key: trimmed, in lower case, and with underscores for dashes.
std::string canonicalKey(std::string_view written);

/// Converts a canonical path to this document's spelling of each key. Keys that it lacks stay canonical.
Path spelledPath(const Value& root, const Path& path);

/// The canonical form of what a user wrote for a field (`BF16`, `yes`, `"4"`), or nothing if it does not fit.
std::optional<Value> coerce(const Field& field, const Value& written);

/// Describes the values that the field accepts, to follow "must be" in a message.
std::string expectation(const Field& field);

}  // namespace tb
