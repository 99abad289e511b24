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
/// Converts ASCII letters to lower case, whatever the locale.
std::string lowered(std::string_view text);
std::string replaced(std::string_view text, char from, char to);
Words split(std::string_view text, char separator);
std::string join(const Words& words, std::string_view separator);
/// Joins words as in a sentence: "a, b or c".
std::string listed(const Words& words, std::string_view conjunction);
/// A count with its noun: "1 graph", "2 graphs".
std::string counted(std::size_t count, std::string_view noun);
std::string_view firstLine(std::string_view text);
/// Ends the text with a full stop unless it has one.
std::string sentence(std::string_view text);

/// The choice nearest to `word` by edit distance, if any is close enough to suggest a typo.
std::optional<std::string> closest(std::string_view word, const Words& choices);

inline bool continuesCharacter(char byte) {
  return (static_cast<unsigned char>(byte) & 0xC0U) == 0x80U;
}
std::size_t characterCount(std::string_view utf8);
/// Truncates the text to at most `characters`, ending in "…" if it was cut.
std::string elided(std::string_view utf8, std::size_t characters);
/// Replaces control characters with spaces, so that untrusted text cannot send terminal escapes or end a comment.
std::string printable(std::string_view utf8);

}  // namespace tb
