#include "core/document/json_as_yaml.h"

#include <charconv>

#include <fmt/core.h>

#include "core/base/text.h"

namespace tb {
namespace {

/// Where the comment at `at` ends, or `at` itself if there is none.
std::size_t skipComment(std::string_view text, std::size_t at) {
  const std::string_view rest = text.substr(at);
  if (rest.starts_with("//")) return std::min(text.find('\n', at), text.size());
  if (rest.starts_with("/*")) return std::min(text.find("*/", at + 2), text.size() - 2) + 2;
  return at;
}

std::size_t nextToken(std::string_view text, std::size_t at) {
  while (true) {
    at = std::min(text.find_first_not_of(" \t\r\n", at), text.size());
    const std::size_t after = skipComment(text, at);
    if (after == at) return at;
    at = after;
  }
}

unsigned escapedUnit(std::string_view text, std::size_t at) {
  unsigned unit = 0;
  if (at + 6 <= text.size() && text.substr(at, 2) == "\\u") std::from_chars(&text[at + 2], &text[at + 5] + 1, unit, 16);
  return unit;
}

/// Copies the string that opens at `at`, and returns where it ends.
std::size_t copyString(std::string_view json, std::size_t at, std::string& out) {
  out += json[at++];
  while (at < json.size() && json[at] != '"') {
    const unsigned high = escapedUnit(json, at);
    const unsigned low = escapedUnit(json, at + 6);
    if (high >> 10U == 0x36 && low >> 10U == 0x37) {
      out += fmt::format("\\U{:08X}", 0x10000 + ((high & 0x3FFU) << 10U) + (low & 0x3FFU));
      at += 12;
    } else {
      const std::string_view next = json.substr(at, json[at] == '\\' ? 2 : 1);
      out += next;
      at += next.size();
    }
  }
  if (at < json.size()) out += json[at++];
  out.resize(at, ' ');  // pad after the quote, since rewritten escapes are shorter and offsets must not shift
  return at;
}

}  // namespace

bool looksLikeJson(std::string_view text) {
  const std::size_t open = nextToken(text, 0);
  if (open == text.size() || !contains("{[", text.substr(open, 1))) return false;
  const std::size_t first = nextToken(text, open + 1);
  return first == text.size() || contains("\"{}]", text.substr(first, 1));
}

std::size_t findJsonExtension(std::string_view json) {
  std::string strings;
  for (std::size_t at = 0; at < json.size();) {
    if (skipComment(json, at) != at) return at;
    if (json[at] == ',' && json.substr(nextToken(json, at + 1), 1).find_first_of("]}") == 0) return at;
    at = json[at] == '"' ? copyString(json, at, strings) : at + 1;
  }
  return std::string_view::npos;
}

std::string jsonAsYaml(std::string_view json) {
  std::string out;
  out.reserve(json.size());
  for (std::size_t at = 0; at < json.size();) {
    if (json[at] == '"') {
      at = copyString(json, at, out);
    } else if (const std::size_t end = skipComment(json, at); end != at) {
      for (; at < end; ++at) out += json[at] == '\n' ? '\n' : ' ';
    } else {
      out += json[at] == '\t' ? ' ' : json[at];
      ++at;
    }
  }
  return out;
}

}  // namespace tb
