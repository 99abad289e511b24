#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>

namespace tb {

/// Given a variable's name, or all that stands between the braces. Nothing leaves the variable as it is written.
using VariableLookup = std::function<std::optional<std::string>(std::string_view)>;

/// Replaces `$NAME` and `${…}`. With `dottedNames`, `$a.b` is one name.
std::string expandVariables(std::string_view text, bool dottedNames, const VariableLookup& lookUp);

}  // namespace tb
