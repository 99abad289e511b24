#include "core/document/scripts/variables.h"

#include <cctype>

namespace tb {
namespace {

bool isInName(std::string_view text, std::size_t at) {
  return at < text.size() && (std::isalnum(static_cast<unsigned char>(text[at])) != 0 || text[at] == '_');
}

/// The length of the variable reference at the start of the text, with its dollar sign; 0 if there is none.
std::size_t lengthOfVariable(std::string_view text, bool dottedNames) {
  if (text.starts_with("${")) {
    const std::size_t close = text.find('}');
    return close == std::string_view::npos || close == 2 ? 0 : close + 1;
  }
  if (!isInName(text, 1) || std::isdigit(static_cast<unsigned char>(text[1])) != 0) return 0;
  std::size_t end = 1;
  while (isInName(text, end) || (dottedNames && isInName(text, end + 1) && text[end] == '.')) ++end;
  return end;
}

}  // namespace

std::string expandVariables(std::string_view text, bool dottedNames, const VariableLookup& lookUp) {
  std::string expanded;
  for (std::size_t at = 0; (at = text.find('$')) != std::string_view::npos;) {
    expanded += text.substr(0, at);
    text.remove_prefix(at);
    if (text.starts_with("${") && text.find('}') == std::string_view::npos) break;
    const std::size_t length = lengthOfVariable(text, dottedNames);
    const std::string_view written = text.substr(0, length == 0 ? 1 : length);
    const std::string_view name =
        text.starts_with("${") ? written.substr(std::min<std::size_t>(2, length), length - 3) : written.substr(1);
    expanded += (length == 0 ? std::nullopt : lookUp(name)).value_or(std::string(written));
    text.remove_prefix(written.size());
  }
  return expanded += text;
}

}  // namespace tb
