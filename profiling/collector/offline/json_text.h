#pragma once

#include <string>
#include <string_view>

namespace tb::collector {

/// Appends a JSON string. Bytes that are not UTF-8 become U+FFFD. No library is used, so that this builds on a bare
/// node.
void appendQuoted(std::string& out, std::string_view text);

}  // namespace tb::collector
