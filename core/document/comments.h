#pragma once

#include <string_view>
#include <vector>

#include "core/document/parse.h"

namespace tb {

/// The comments of a YAML or JSON text, in order, as views into it. `document` must have been parsed from the text.
std::vector<std::string_view> commentsOf(std::string_view text, const Document& document);

}  // namespace tb
