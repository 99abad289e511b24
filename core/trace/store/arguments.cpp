#include "core/trace/store/arguments.h"

#include <algorithm>

namespace tb {

std::vector<std::pair<std::string_view, std::string_view>> splitArguments(std::string_view arguments) {
  const auto take = [&] {
    const std::string_view part = arguments.substr(0, arguments.find('\0'));
    arguments.remove_prefix(std::min(arguments.size(), part.size() + 1));
    return part;
  };
  std::vector<std::pair<std::string_view, std::string_view>> entries;
  while (!arguments.empty()) {
    const std::string_view key = take();
    entries.emplace_back(key, take());
  }
  return entries;
}

std::string_view findArgument(std::string_view arguments, std::string_view key) {
  for (const auto& [name, value] : splitArguments(arguments)) {
    if (name == key) return value;
  }
  return {};
}

std::string onOneLine(std::string_view value) {
  if (!value.starts_with('[') && !value.starts_with('{')) return std::string(value);
  std::string line;
  for (std::size_t at = 0; at < value.size(); ++at) {
    if (value[at] != '\n' && value[at] != '\r') {
      line += value[at];
      continue;
    }
    at = std::min(value.size(), value.find_first_not_of(" \t\r\n", at)) - 1;
    if (line.ends_with(',')) line += ' ';
  }
  return line;
}

}  // namespace tb
