#include "core/document/scalar.h"

#include <charconv>
#include <cmath>
#include <limits>

#include <fmt/core.h>

#include "core/base/text.h"

namespace tb {
namespace {

bool isDigit(char c) {
  return c >= '0' && c <= '9';
}
bool isLetter(char c) {
  return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '_';
}

template <typename Number>
std::optional<Number> parseWhole(std::string_view text, auto... base) {
  Number number{};
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number, base...);
  return error == std::errc() && end == text.data() + text.size() ? std::optional(number) : std::nullopt;
}

Value typeNumber(std::string_view plain) {
  if (const auto integer = parseWhole<std::int64_t>(plain)) return *integer;  // most numbers
  const bool negative = plain.front() == '-';
  std::string digits = lowered(plain.substr(negative || plain.front() == '+' ? 1 : 0));
  if (digits == ".inf") return std::numeric_limits<double>::infinity() * (negative ? -1 : 1);
  if (digits == ".nan") return std::numeric_limits<double>::quiet_NaN();
  if (digits.empty() || !(isDigit(digits.front()) || digits.front() == '.')) return plain;
  std::erase(digits, '_');
  if (negative) digits.insert(0, "-");
  if (const auto integer = parseWhole<std::int64_t>(digits)) return *integer;
  if (const auto number = parseWhole<double>(digits)) return *number;
  return plain;
}

/// Parses an unsigned YAML 1.1 integer: decimal, binary, octal, hexadecimal, or base 60 as in `1:30`.
std::optional<std::int64_t> parseOldInteger(std::string_view digits) {
  if (digits.starts_with("0x") || digits.starts_with("0b")) {
    return parseWhole<std::int64_t>(digits.substr(2), digits[1] == 'x' ? 16 : 2);
  }
  const std::size_t colon = digits.rfind(':');
  if (digits.starts_with('0') || colon == std::string_view::npos) {
    return parseWhole<std::int64_t>(digits, digits.starts_with('0') ? 8 : 10);
  }
  constexpr std::size_t kLongestInBase60 = 16;  // so that it cannot overflow
  const auto low = parseWhole<unsigned>(digits.substr(colon + 1));
  if (!low || *low >= 60 || digits.size() - colon > 3 || digits.size() > kLongestInBase60) return std::nullopt;
  const auto high = parseOldInteger(digits.substr(0, colon));
  return high ? std::optional(*high * 60 + *low) : std::nullopt;
}

std::string floatToYaml(double number) {
  if (std::isnan(number)) return ".nan";
  if (std::isinf(number)) return number > 0 ? ".inf" : "-.inf";
  std::string text = fmt::format("{}", number);
  // YAML 1.1 reads 1e-05 as a string and 2 as an integer, so a float needs a dot.
  if (!contains(text, ".")) text.insert(std::min(text.find('e'), text.size()), ".0");
  return text;
}

bool isSafeUnquoted(const std::string& text) {
  const auto safe = [](char c) { return isLetter(c) || isDigit(c) || contains("-./+", {&c, 1}); };
  if (text.empty() || !(isLetter(text.front()) || text.front() == '/' || text.starts_with("./") ||
                        text.starts_with("../") || (text.starts_with("--") && text.size() > 2 && isLetter(text[2])))) {
    return false;
  }
  const std::string word = lowered(text);
  return std::all_of(text.begin(), text.end(), safe) && typeScalar(word).isText() && word != "y" && word != "n";
}

std::string quoteForYaml(std::string_view text) {
  std::string out = "\"";
  for (std::size_t i = 0; i < text.size(); ++i) {
    const auto byte = static_cast<unsigned char>(text[i]);
    const std::string_view rest = text.substr(i);
    if (byte == '"' || byte == '\\') {
      out += {'\\', text[i]};
    } else if (byte < 0x20 || byte == 0x7F) {
      out += fmt::format("\\x{:02x}", byte);
    } else if (byte == 0xC2 && rest.size() > 1 && static_cast<unsigned char>(rest[1]) < 0xA0) {
      out += fmt::format("\\x{:02x}", static_cast<unsigned char>(text[++i]));
    } else if (rest.starts_with("\uFEFF") || rest.starts_with("\uFFFE") || rest.starts_with("\uFFFF")) {
      out += rest.starts_with("\uFEFF") ? "\\uFEFF" : rest.starts_with("\uFFFE") ? "\\uFFFE" : "\\uFFFF";
      i += 2;
    } else if (rest.starts_with("\u2028") || rest.starts_with("\u2029")) {  // line ends to YAML 1.1
      out += rest.starts_with("\u2028") ? "\\u2028" : "\\u2029";
      i += 2;
    } else {
      out += text[i];
    }
  }
  return out + '"';
}

}  // namespace

Value typeScalar(std::string_view plain) {
  if (plain.empty() || plain == "~") return {};
  if (!isLetter(plain.front())) return typeNumber(plain);
  if (plain.size() > 5) return plain;
  const std::string word = lowered(plain);
  if (word == "null") return {};
  if (word == "true" || word == "yes" || word == "on") return true;
  if (word == "false" || word == "no" || word == "off") return false;
  return plain;
}

Value typeScalarAsPyYaml(std::string_view plain) {
  Value lenient = typeScalar(plain);
  if (plain.empty() || plain == "~" || (lenient.isInteger() && plain.front() > '0')) return lenient;
  if (isLetter(plain.front())) {  // lower case, Capitalised or UPPER CASE
    const auto capitals = std::count_if(plain.begin(), plain.end(), [](char c) { return c < 'a'; });
    const bool known = capitals == 0 || capitals == std::ssize(plain) || (capitals == 1 && plain.front() < 'a');
    return known ? lenient : plain;
  }
  const bool hasSign = plain.front() == '-' || plain.front() == '+';
  std::string digits(plain.substr(hasSign ? 1 : 0));
  if (digits.empty() || !isDigit(digits.front())) {
    if (lenient.isFloat() && !std::isfinite(*lenient.number())) return lenient;
    if (hasSign) return plain;
  }
  std::erase(digits, '_');
  if (const auto integer = parseOldInteger(digits)) return plain.front() == '-' ? -*integer : *integer;
  // A float needs its dot, and its exponent a sign.
  const std::size_t exponent = digits.find_first_of("eE");
  const bool signedExponent = exponent == std::string::npos || digits.find_first_of("+-", exponent) == exponent + 1;
  return lenient.isFloat() && contains(digits, ".") && signedExponent ? lenient : plain;
}

std::string scalarToYaml(const Value& scalar) {
  if (scalar.isFlag()) return scalar.isTrue() ? "true" : "false";
  if (scalar.isInteger()) return std::to_string(*scalar.integer());
  if (scalar.isFloat()) return floatToYaml(*scalar.number());
  if (scalar.isText()) return isSafeUnquoted(scalar.text()) ? scalar.text() : quoteForYaml(scalar.text());
  return "null";
}

std::string spelling(const Value& scalar) {
  if (scalar.isText() || scalar.isList() || scalar.isMap()) return scalar.text();
  return scalar.source().spelling.empty() ? scalarToYaml(scalar) : scalar.source().spelling;
}

}  // namespace tb
