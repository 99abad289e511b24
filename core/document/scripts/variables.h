#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>

namespace tb {

/// Maps a variable's name, or all the text between its braces, to its value. std::nullopt leaves it unexpanded.
using VariableLookup = std::function<std::optional<std::string>(std::string_view)>;

/// Replaces `$NAME` and `${…}`. With `dottedNames`, `$a.b` is one name.
std::string expandVariables(std::string_view text, bool dottedNames, const VariableLookup& lookUp);

}  // namespace tb
