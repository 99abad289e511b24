#pragma once

#include <string>
#include <string_view>

namespace tb {

/// Whether the text opens like a JSON object or array, rather than like YAML.
bool looksLikeJson(std::string_view text);

/// Makes JSON acceptable to libyaml by rewriting comments, tabs between values, and escaped surrogate pairs.
/// Every value keeps its offset and line.
std::string jsonAsYaml(std::string_view json);

/// The offset of the first comment or trailing comma, which strict readers refuse; npos if there is none.
std::size_t findJsonExtension(std::string_view json);

}  // namespace tb
