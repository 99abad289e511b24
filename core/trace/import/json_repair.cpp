#include "core/trace/import/json_repair.h"

#include <charconv>
#include <optional>

#include <fmt/core.h>

#include "core/base/text.h"

namespace tb {
namespace {

constexpr std::string_view kReplacement = "\xEF\xBF\xBD";

/// The length of the valid UTF-8 character that `text` starts with, or 0.
std::size_t characterLength(std::string_view text) {
  const auto lead = static_cast<unsigned char>(text[0]);
  if (lead < 0x80) return 1;
  const std::size_t length = lead < 0xC2 ? 0 : lead < 0xE0 ? 2 : lead < 0xF0 ? 3 : lead < 0xF5 ? 4 : 0;
  if (length == 0 || text.size() < length || !std::all_of(&text[1], text.data() + length, continuesCharacter)) return 0;
  const auto second = static_cast<unsigned char>(text[1]);
  const bool outOfRange = (lead == 0xE0 && second < 0xA0) || (lead == 0xED && second > 0x9F) ||
                          (lead == 0xF0 && second < 0x90) || (lead == 0xF4 && second > 0x8F);
  return outOfRange ? 0 : length;
}

std::optional<unsigned> escapedUnit(std::string_view text) {
  unsigned unit = 0;
  if (text.size() < 6 || !text.starts_with("\\u")) return std::nullopt;
  if (std::from_chars(text.data() + 2, text.data() + 6, unit, 16).ptr != text.data() + 6) return std::nullopt;
  return unit;
}

void appendUtf8(unsigned code, std::string& out) {
  if (code == 0 || (code >= 0xD800 && code < 0xE000)) {
    out += kReplacement;
    return;
  }
  const unsigned more = code < 0x80 ? 0 : code < 0x800 ? 1 : code < 0x10000 ? 2 : 3;
  constexpr unsigned kLeads[] = {0, 0xC0, 0xE0, 0xF0};
  out += static_cast<char>(kLeads[more] | code >> (6 * more));
  for (unsigned left = more; left > 0; --left) out += static_cast<char>(0x80U | (code >> (6 * (left - 1)) & 0x3FU));
}

class Repairer {
 public:
  Repairer(std::string_view text, bool untilPhase) : text_(text), untilPhase_(untilPhase) {}

  RepairedObject run() {
    using enum RepairedObject::State;
    result_.state = text_.starts_with('{') && value(0, false) ? Whole : at_ >= text_.size() ? Cut : Malformed;
    result_.length = at_;
    return std::move(result_);
  }

  bool foundPhase() const { return foundPhase_; }

 private:
  static constexpr int kDeepest = 200;

  /// Skips whitespace and returns the next character, or a zero byte at the end of the text.
  char skipSpace(std::size_t& at) const {
    while (at < text_.size() && isJsonSpace(text_[at])) ++at;
    return at < text_.size() ? text_[at] : '\0';
  }

  /// Returns the next non-space character. Spaces are copied, since a list argument is stored as it was written.
  char peek() {
    const std::size_t from = at_;
    const char next = skipSpace(at_);
    if (!untilPhase_ && at_ > from) result_.json += text_.substr(from, at_ - from);
    return next;
  }

  bool take(char wanted) {
    if (peek() != wanted) return false;
    result_.json += text_[at_++];
    return true;
  }

  bool value(int depth, bool inArray) {
    if (depth > kDeepest) return false;
    if (take('{')) return members(depth);
    if (take('[')) {
      if (take(']')) return true;
      do {
        if (!value(depth + 1, true)) return false;
      } while (take(','));
      return take(']');
    }
    if (peek() == '"') return string(valueEnd(inArray));
    const std::size_t end = std::min(text_.size(), text_.find_first_of(" \t\r\n,:{}[]\"", at_));
    const std::string_view word = text_.substr(at_, end - at_);  // the parser copes with inf and N/A
    result_.json += word;
    at_ = end;
    return !word.empty();
  }

  bool members(int depth) {
    if (take('}')) return true;
    do {
      if (peek() != '"') return false;
      const bool isPhase = depth == 0 && text_.substr(at_).starts_with("\"ph\"");
      if (!string(nextQuote(at_ + 1)) || !take(':')) return false;
      foundPhase_ |= isPhase;
      if (foundPhase_ && untilPhase_) return false;
      if (const char next = peek(); next == ',' || next == '}') {  // Kineto leaves some of NCCL's values out
        result_.json += "null";
        result_.changed = true;
      } else if (!value(depth + 1, false)) {
        return false;
      }
    } while (take(','));
    return take('}');
  }

  std::size_t nextQuote(std::size_t at) const {
    while (at < text_.size() && text_[at] != '"') at += text_[at] == '\\' ? 2 : 1;
    return std::min(at, text_.size());
  }

  /// Finds a string value's closing quote: the first that is followed by what could follow a value.
  std::size_t valueEnd(bool inArray) const {
    std::size_t quote = nextQuote(at_ + 1);
    for (; quote < text_.size(); quote = nextQuote(quote + 1)) {
      if (text_.substr(quote).starts_with("\"ph\":"))
        return nextQuote(at_ + 1);  // the next event must not be swallowed
      std::size_t at = quote + 1;
      const char next = skipSpace(at);
      if (at == text_.size() || (inArray && next == ',')) break;
      if (next != ',' && next != (inArray ? ']' : '}')) continue;
      const char second = skipSpace(++at);
      if (at == text_.size() || (next != ',' && contains(",]}{", {&second, 1}))) break;
      if (next == ',' && second == '"') {
        at = nextQuote(at + 1) + 1;
        if (skipSpace(at) == ':' || at >= text_.size()) break;
      }
    }
    return quote;
  }

  bool string(std::size_t end) {
    std::string_view raw = text_.substr(at_ + 1, end - at_ - 1);
    at_ = end + 1;
    if (end == text_.size()) return false;
    if (untilPhase_) return true;
    std::string& out = result_.json;
    out += '"';
    while (!raw.empty()) {
      const std::size_t length = characterLength(raw);
      const bool escapes = raw[0] == '\\' && raw.size() > 1 && (raw[1] == '"' || raw[1] == '\\');
      const bool bad = length == 0 || raw[0] == '"' || static_cast<unsigned char>(raw[0]) < 0x20;
      const std::size_t taken = escapes ? 2 : std::max<std::size_t>(1, length);
      if (bad) {
        out += length == 0 ? std::string(kReplacement) : fmt::format("\\u{:04x}", static_cast<int>(raw[0]));
      } else {
        out += raw.substr(0, taken);
      }
      result_.changed |= bad;
      raw.remove_prefix(taken);
    }
    out += '"';
    return true;
  }

  std::string_view text_;
  bool untilPhase_;
  std::size_t at_ = 0;
  bool foundPhase_ = false;
  RepairedObject result_;
};

}  // namespace

RepairedObject repairObject(std::string_view text) {
  return Repairer(text, false).run();
}

bool startsWithEvent(std::string_view text) {
  Repairer repairer(text, true);
  repairer.run();
  return repairer.foundPhase();
}

bool unescapeJson(std::string_view raw, std::string& out) {
  constexpr std::string_view kEscaped = "\"\\/bfnrt";
  constexpr std::string_view kMeant = "\"\\/\b\f\n\r\t";
  out.clear();
  for (std::size_t at = 0; at < raw.size();) {
    const std::size_t slash = std::min(raw.size(), raw.find('\\', at));
    out += raw.substr(at, slash - at);
    if (slash == raw.size()) break;
    if (auto unit = escapedUnit(raw.substr(slash))) {
      at = slash + 6;
      const auto low = escapedUnit(raw.substr(at));
      if (*unit >> 10U == 0x36 && low && *low >> 10U == 0x37) {
        unit = 0x10000 + ((*unit & 0x3FFU) << 10U) + (*low & 0x3FFU);
        at += 6;
      }
      appendUtf8(*unit, out);
    } else if (const std::size_t which = kEscaped.find(slash + 1 < raw.size() ? raw[slash + 1] : '?');
               which != std::string_view::npos) {
      out += kMeant[which];
      at = slash + 2;
    } else {
      out = raw;
      return false;
    }
  }
  return true;
}

}  // namespace tb
