#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "core/settings/schema.h"

namespace tb {

/// Letter case, and dashes for underscores, are forgiven.
std::string canonicalKey(std::string_view written);

/// The same path with each key as this document spells it, as far as the document goes.
Path spelledPath(const Value& root, const Path& path);

/// The canonical form of what a user wrote for a field (`BF16`, `yes`, `"4"`), or nothing if it does not fit.
std::optional<Value> coerce(const Field& field, const Value& written);

/// What the field takes, to follow "must be".
std::string expectation(const Field& field);

}  // namespace tb
