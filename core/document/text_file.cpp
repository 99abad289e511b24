#include "core/document/text_file.h"

#include <fmt/core.h>
#include <iconv.h>

#include "core/base/error.h"
#include "core/base/text.h"

namespace tb {
namespace {

constexpr std::string_view kMark = "\xEF\xBB\xBF";

std::optional<std::string> transcode(std::string bytes, const char* from, const char* to) {
  std::string converted(bytes.size() * 2, '\0');
  char* in = bytes.data();
  char* out = converted.data();
  std::size_t unread = bytes.size();
  std::size_t room = converted.size();
  iconv_t converter = iconv_open(to, from);
  if (reinterpret_cast<std::intptr_t>(converter) == -1) return std::nullopt;
  iconv(converter, &in, &unread, &out, &room);
  iconv_close(converter);
  converted.resize(converted.size() - room);
  return unread == 0 ? std::optional(converted) : std::nullopt;
}

const char* wideName(TextFile::Encoding encoding) {
  if (encoding == TextFile::Encoding::Utf16LittleEndian) return "UTF-16LE";
  return encoding == TextFile::Encoding::Utf16BigEndian ? "UTF-16BE" : nullptr;
}

}  // namespace

TextFile TextFile::read(const fs::path& path) {
  TextFile file;
  std::string bytes = readFile(path, kMostDocumentBytes);
  if (bytes.starts_with(kMark)) file.encoding = Encoding::Utf8WithMark;
  if (bytes.starts_with("\xFF\xFE")) file.encoding = Encoding::Utf16LittleEndian;
  if (bytes.starts_with("\xFE\xFF")) file.encoding = Encoding::Utf16BigEndian;
  const char* wide = wideName(file.encoding);
  const auto decoded = transcode(std::move(bytes), wide != nullptr ? wide : "UTF-8", "UTF-8");
  if (!decoded || contains(*decoded, {"\0", 1})) {
    throw Error(Error::Kind::Invalid, "encoding", fmt::format("{} is not UTF-8 or UTF-16 text.", path.string()),
                "Check that it is the right file, and save it as UTF-8.");
  }
  const std::string_view text = std::string_view(*decoded).substr(decoded->starts_with(kMark) ? kMark.size() : 0);
  file.windowsLineEnds = contains(text, "\r\n");
  for (std::size_t at = 0; at < text.size(); ++at) {
    if (!text.substr(at).starts_with("\r\n")) file.text += text[at] == '\r' ? '\n' : text[at];
  }
  return file;
}

std::string TextFile::encoded() const {
  std::string bytes(encoding == Encoding::Utf8 ? "" : kMark);
  for (const char c : text) {
    if (c == '\n' && windowsLineEnds) bytes += '\r';
    bytes += c;
  }
  const char* wide = wideName(encoding);
  return wide != nullptr ? transcode(bytes, "UTF-8", wide).value_or(bytes) : bytes;
}

}  // namespace tb
