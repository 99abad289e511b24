#include "core/document/python_literal.h"

#include <charconv>
#include <cmath>

#include <fmt/core.h>

#include "core/base/text.h"
#include "core/document/parse.h"
#include "core/document/scalar.h"

namespace tb {
namespace {

std::optional<Value> parseNumber(std::string word) {
  word = lowered(word);
  if (word.empty() || !contains("0123456789.", word.substr(0, 1)) || word.ends_with('_') || contains(word, "__")) {
    return std::nullopt;
  }
  std::erase(word, '_');
  const int base = word.starts_with("0x") ? 16 : word.starts_with("0o") ? 8 : word.starts_with("0b") ? 2 : 10;
  const char* end = word.data() + word.size();
  std::int64_t integer = 0;
  if (const auto read = std::from_chars(word.data() + (base == 10 ? 0 : 2), end, integer, base);
      read.ec == std::errc() && read.ptr == end) {
    return base == 10 && word.front() == '0' && integer != 0 ? std::nullopt : std::optional<Value>(integer);
  }
  double number = 0;
  const auto read = std::from_chars(word.data(), end, number);
  return read.ec == std::errc() && read.ptr == end ? std::optional<Value>(number) : std::nullopt;
}

void appendCharacter(std::string& out, unsigned code) {
  const unsigned following = code < 0x80 ? 0 : code < 0x800 ? 1 : code < 0x10000 ? 2 : 3;
  out += static_cast<char>(following == 0 ? code : (0xFF80U >> following) | (code >> (6 * following)));
  for (unsigned left = following; left > 0; --left)
    out += static_cast<char>(0x80U | ((code >> (6 * (left - 1))) & 0x3FU));
}

class LiteralParser {
 public:
  explicit LiteralParser(std::string_view text) : rest_(text) {}

  std::optional<Value> whole() {
    auto value = sequence('\0', 0);
    return trimmed(rest_).empty() ? value : std::nullopt;
  }

 private:
  char peek() {
    rest_ = trimmed(rest_);
    return rest_.empty() ? '\0' : rest_.front();
  }
  bool take(char wanted) {
    if (peek() != wanted) return false;
    if (!rest_.empty()) rest_.remove_prefix(1);
    return true;
  }

  /// Parses items up to the bracket `close`, or to the end of the text if `close` is 0.
  std::optional<Value> sequence(char close, int depth) {
    Value::List items;
    Value mapping = Value::map();
    bool comma = false;
    while (!take(close)) {
      auto item = value(depth + 1);
      if (!item) return std::nullopt;
      if (close == '}' && take(':')) {
        const auto entry = value(depth + 1);
        if (!entry) return std::nullopt;
        mapping.set(spelling(*item), *entry);
      } else {
        items.push_back(std::move(*item));
      }
      if (peek() == close) continue;
      if (!take(',')) return std::nullopt;
      comma = true;
    }
    if (close == '\0' && items.empty()) return std::nullopt;
    if (close == '}' && items.empty()) return mapping;
    return (close == ')' || close == '\0') && items.size() == 1 && !comma ? items.front() : Value(items);
  }

  std::optional<Value> value(int depth) {
    if (depth > kMaxNesting) return std::nullopt;
    for (const std::string_view pair : {"()", "[]", "{}"}) {
      if (take(pair.front())) return sequence(pair.back(), depth);
    }
    if (peek() == '\'' || peek() == '"') return quoted();
    const bool negative = take('-');
    const bool hasSign = negative || take('+');
    peek();
    const std::string word(rest_.substr(0, rest_.find_first_of(" \t\n,:)]}")));
    rest_.remove_prefix(word.size());
    if (!hasSign && word == "None") return Value();
    if (!hasSign && (word == "True" || word == "False")) return Value(word == "True");
    auto number = parseNumber(word);
    if (!number || !negative) return number;
    return number->isInteger() ? Value(-*number->integer()) : Value(-*number->number());
  }

  std::optional<Value> quoted() {
    constexpr std::string_view kEscapes = "nrt\\'\"";
    constexpr std::string_view kEscaped = "\n\r\t\\'\"";
    std::string text;
    for (std::size_t at = 1; at < rest_.size() && rest_[at] != '\n'; ++at) {
      if (rest_[at] == rest_.front()) {
        rest_.remove_prefix(at + 1);
        return Value(text);
      }
      const char escape = rest_[at] == '\\' && at + 1 < rest_.size() ? rest_[at + 1] : '\0';
      if (escape == 'x' || escape == 'u') {
        const std::string_view digits = rest_.substr(at + 2, escape == 'x' ? 2 : 4);
        unsigned code = 0;
        if (std::from_chars(digits.data(), digits.data() + digits.size(), code, 16).ec != std::errc()) break;
        appendCharacter(text, code);
        at += 1 + digits.size();
      } else if (const std::size_t known = kEscapes.find(escape); known != std::string_view::npos) {
        text += kEscaped[known];
        ++at;
      } else {
        text += rest_[at];
      }
    }
    return std::nullopt;
  }

  std::string_view rest_;
};

/// Removes the first character from valid UTF-8, and returns its code point and bytes.
std::pair<unsigned, std::string_view> takeCharacter(std::string_view& text) {
  std::size_t length = 1;
  while (length < text.size() && continuesCharacter(text[length])) ++length;
  unsigned code =
      static_cast<unsigned char>(text.front()) & (length == 1 ? 0xFFU : 0x7FU >> std::min<std::size_t>(length, 7));
  for (std::size_t i = 1; i < length; ++i) code = (code << 6U) | (static_cast<unsigned char>(text[i]) & 0x3FU);
  const std::string_view bytes = text.substr(0, length);
  text.remove_prefix(length);
  return {code, bytes};
}

std::string quote(std::string_view text, bool json) {
  const char mark = json || (contains(text, "'") && !contains(text, "\"")) ? '"' : '\'';
  const std::string_view controls = json ? "\n\r\t\b\f" : "\n\r\t";
  std::string out(1, mark);
  while (!text.empty()) {
    const auto [code, bytes] = takeCharacter(text);
    if (bytes.front() == mark || bytes.front() == '\\') {
      out += {'\\', bytes.front()};
    } else if (const std::size_t control = controls.find(bytes.front()); control != std::string_view::npos) {
      out += {'\\', "nrtbf"[control]};
    } else if (json && code > 0xFFFF) {
      out += fmt::format("\\u{:04x}\\u{:04x}", 0xD800 + ((code - 0x10000) >> 10U), 0xDC00 + (code & 0x3FFU));
    } else if (json ? code < 0x20 || code > 0x7E : code == 0x2028 || code == 0x2029) {
      out += fmt::format("\\u{:04x}", code);
    } else if (code < 0x20 || (code >= 0x7F && code <= 0xA0)) {
      out += fmt::format("\\x{:02x}", code);
    } else {
      out += bytes;
    }
  }
  return out + mark;
}

std::string writeFloat(double number, bool json) {
  if (std::isnan(number)) return json ? "NaN" : "float('nan')";
  if (std::isinf(number)) return std::string(number < 0 ? "-" : "") + (json ? "Infinity" : "float('inf')");
  const std::string text = fmt::format("{}", number);
  return text.find_first_of(".e") == std::string::npos ? text + ".0" : text;
}

std::string write(const Value& value, bool json) {
  if (value.isText()) return quote(value.text(), json);
  if (value.isFloat()) return writeFloat(*value.number(), json);
  if (!json && value.isNull()) return "None";
  if (!json && value.isFlag()) return value.isTrue() ? "True" : "False";
  Words parts;
  for (const Value& item : value.items()) parts.push_back(write(item, json));
  for (const auto& [key, item] : value.entries()) parts.push_back(quote(key, json) + ": " + write(item, json));
  if (value.isList()) return "[" + join(parts, ", ") + "]";
  return value.isMap() ? "{" + join(parts, ", ") + "}" : scalarToYaml(value);
}

}  // namespace

std::optional<Value> parsePythonLiteral(std::string_view text) {
  return LiteralParser(text).whole();
}

std::string toPython(const Value& value) {
  return write(value, false);
}

std::string toPythonJson(const Value& value) {
  return write(value, true);
}

bool isTruthy(const Value& value) {
  return value.isTrue() || value.number().value_or(0) != 0 || !value.text().empty() || !value.items().empty() ||
         !value.entries().empty();
}

}  // namespace tb
