#pragma once

#include <string>
#include <string_view>

namespace tb {

/// One object of a trace, made into valid JSON.
struct RepairedObject {
  enum class State { Whole, Cut, Malformed };

  State state = State::Malformed;
  std::string json;
  std::size_t length = 0;  // of the original, if whole
  bool changed = false;
};

/// Reads the object that `text` starts with, and mends what profilers are known to get wrong inside strings: unescaped
/// quotes, raw backslashes, control bytes and invalid UTF-8. Valid JSON keeps its meaning.
RepairedObject repairObject(std::string_view text);

/// Whether `text` starts with an object that has the key "ph". Needs only as much of it as leads to that key.
bool startsWithEvent(std::string_view text);

/// Decodes the text between a JSON string's quotes into `out`. After an invalid escape it keeps the backslashes, as
/// those of a Windows path, and returns false.
bool unescapeJson(std::string_view raw, std::string& out);

inline bool isJsonSpace(char c) {
  return c == ' ' || c == '\n' || c == '\r' || c == '\t';
}

}  // namespace tb
