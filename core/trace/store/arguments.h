#pragma once

#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace tb {

// A slice's arguments are one text of keys and values, each ended by a zero byte. Equal texts are stored once, so a
// reader leaves out whatever only numbers the event.

inline void appendArgument(std::string& arguments, std::string_view key, std::string_view value) {
  arguments.append(key).push_back('\0');
  arguments.append(value).push_back('\0');
}

std::vector<std::pair<std::string_view, std::string_view>> splitArguments(std::string_view arguments);
/// The value of the argument `key`, or empty if there is none.
std::string_view findArgument(std::string_view arguments, std::string_view key);
/// Puts a JSON list or mapping on one line for display, however its file laid it out.
std::string onOneLine(std::string_view value);

}  // namespace tb
