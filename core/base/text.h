#pragma once

#include <algorithm>
#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace tb {

using Words = std::vector<std::string>;

inline bool contains(std::string_view text, std::string_view part) {
  return text.find(part) != std::string_view::npos;
}
inline bool contains(const Words& words, std::string_view word) {
  return std::find(words.begin(), words.end(), word) != words.end();
}

std::string_view trimmed(std::string_view text);
/// ASCII only, whatever the locale.
std::string lowered(std::string_view text);
std::string replaced(std::string_view text, char from, char to);
Words split(std::string_view text, char separator);
std::string join(const Words& words, std::string_view separator);
/// "a, b or c".
std::string listed(const Words& words, std::string_view conjunction);
/// "1 graph", "2 graphs".
std::string counted(std::size_t count, std::string_view noun);
std::string_view firstLine(std::string_view text);
/// Ends the text with a full stop unless it has one.
std::string sentence(std::string_view text);

/// The choice that `word` is most likely a slip for, if any is close.
std::optional<std::string> closest(std::string_view word, const Words& choices);

inline bool continuesCharacter(char byte) {
  return (static_cast<unsigned char>(byte) & 0xC0U) == 0x80U;
}
std::size_t characterCount(std::string_view utf8);
/// At most `characters` long, ending in "…" if cut.
std::string elided(std::string_view utf8, std::size_t characters);
/// Replaces control characters, so that someone else's text cannot steer a terminal or end a comment.
std::string printable(std::string_view utf8);

}  // namespace tb
