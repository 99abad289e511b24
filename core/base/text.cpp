#include "core/base/text.h"

#include <numeric>

namespace tb {
namespace {

/// The Levenshtein distance, with a transposition of adjacent characters counted as one edit.
std::size_t editDistance(std::string_view a, std::string_view b) {
  std::vector<std::size_t> older(b.size() + 1), previous(b.size() + 1), current(b.size() + 1);
  std::iota(previous.begin(), previous.end(), 0);
  for (std::size_t i = 1; i <= a.size(); ++i) {
    current[0] = i;
    for (std::size_t j = 1; j <= b.size(); ++j) {
      current[j] = std::min({previous[j] + 1, current[j - 1] + 1, previous[j - 1] + (a[i - 1] == b[j - 1] ? 0 : 1)});
      if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1]) {
        current[j] = std::min(current[j], older[j - 2] + 1);
      }
    }
    older.swap(previous);
    previous.swap(current);
  }
  return previous.back();
}

}  // namespace

std::string_view trimmed(std::string_view text) {
  constexpr std::string_view kBlanks = " \t\r\n";
  const std::size_t first = text.find_first_not_of(kBlanks);
  if (first == std::string_view::npos) return {};
  return text.substr(first, text.find_last_not_of(kBlanks) + 1 - first);
}

std::string lowered(std::string_view text) {
  std::string result(text);
  for (char& c : result) {
    if (c >= 'A' && c <= 'Z') c = static_cast<char>(c - 'A' + 'a');
  }
  return result;
}

std::string replaced(std::string_view text, char from, char to) {
  std::string result(text);
  std::replace(result.begin(), result.end(), from, to);
  return result;
}

Words split(std::string_view text, char separator) {
  Words parts;
  while (true) {
    const std::size_t end = text.find(separator);
    parts.emplace_back(text.substr(0, end));
    if (end == std::string_view::npos) return parts;
    text.remove_prefix(end + 1);
  }
}

std::string join(const Words& words, std::string_view separator) {
  std::string result;
  for (const std::string& word : words) {
    if (&word != words.data()) result += separator;
    result += word;
  }
  return result;
}

std::string listed(const Words& words, std::string_view conjunction) {
  if (words.size() < 2) return join(words, "");
  return join({words.begin(), words.end() - 1}, ", ") + " " + std::string(conjunction) + " " + words.back();
}

std::string counted(std::size_t count, std::string_view noun) {
  return std::to_string(count) + " " + std::string(noun) + (count == 1 ? "" : "s");
}

std::string_view firstLine(std::string_view text) {
  text = trimmed(text);
  return trimmed(text.substr(0, text.find('\n')));
}

std::string sentence(std::string_view text) {
  text = trimmed(text);
  const bool ended = text.empty() || contains(".?!", text.substr(text.size() - 1));
  return std::string(text) + (ended ? "" : ".");
}

std::optional<std::string> closest(std::string_view word, const Words& choices) {
  const std::string wanted = lowered(word);
  std::size_t best = std::min<std::size_t>(3, (wanted.size() + 1) / 3) + 1;
  std::optional<std::string> found;
  for (const std::string& choice : choices) {
    if (std::max(choice.size(), wanted.size()) - std::min(choice.size(), wanted.size()) >= best) continue;
    if (const std::size_t distance = editDistance(wanted, choice); distance < best) {
      best = distance;
      found = choice;
    }
  }
  return found;
}

std::size_t characterCount(std::string_view utf8) {
  return utf8.size() - static_cast<std::size_t>(std::count_if(utf8.begin(), utf8.end(), continuesCharacter));
}

std::string elided(std::string_view utf8, std::size_t characters) {
  if (characterCount(utf8) <= characters) return std::string(utf8);
  std::size_t end = 0;
  for (std::size_t seen = 0; continuesCharacter(utf8[end]) || ++seen < characters;) ++end;
  return std::string(utf8.substr(0, end)) + "…";
}

std::string printable(std::string_view utf8) {
  std::string result;
  for (std::size_t i = 0; i < utf8.size(); ++i) {
    const auto byte = static_cast<unsigned char>(utf8[i]);
    const std::string_view rest = utf8.substr(i);
    const bool c1Control = byte == 0xC2 && rest.size() > 1 && static_cast<unsigned char>(rest[1]) < 0xA0;
    const bool lineSeparator = rest.starts_with("\u2028") || rest.starts_with("\u2029");
    if (c1Control) i += 1;
    if (lineSeparator) i += 2;
    result += byte < 0x20 || byte == 0x7F || c1Control || lineSeparator ? ' ' : utf8[i];
  }
  return result;
}

}  // namespace tb
