#include "profiling/collector/offline/json_text.h"

namespace tb::collector {
namespace {

/// The length of the multi-byte character at the start of `text`; 0 if it is cut, overlong, a surrogate or too high.
std::size_t characterLength(std::string_view text) {
  const auto first = static_cast<unsigned char>(text.front());
  const std::size_t length = first >= 0xF8 ? 0 : first >= 0xF0 ? 4 : first >= 0xE0 ? 3 : first >= 0xC0 ? 2 : 0;
  if (length == 0 || length > text.size()) return 0;
  unsigned code = first & (0x7FU >> length);
  for (const char next : text.substr(1, length - 1)) {
    if ((static_cast<unsigned char>(next) & 0xC0U) != 0x80U) return 0;
    code = code << 6U | (static_cast<unsigned char>(next) & 0x3FU);
  }
  const unsigned lowest = length == 2 ? 0x80 : length == 3 ? 0x800 : 0x10000;
  return code < lowest || code > 0x10FFFF || (code >= 0xD800 && code < 0xE000) ? 0 : length;
}

}  // namespace

void appendQuoted(std::string& out, std::string_view text) {
  out += '"';
  for (std::size_t at = 0; at < text.size(); ++at) {
    const auto byte = static_cast<unsigned char>(text[at]);
    if (byte < 0x20) {
      out.append("\\u00").append(1, byte < 16 ? '0' : '1').append(1, "0123456789abcdef"[byte % 16]);
    } else if (byte < 0x80) {
      if (byte == '"' || byte == '\\') out += '\\';
      out += text[at];
    } else if (const std::size_t length = characterLength(text.substr(at))) {
      out += text.substr(at, length);
      at += length - 1;
    } else {
      out += "\\ufffd";
    }
  }
  out += '"';
}

}  // namespace tb::collector
