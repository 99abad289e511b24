#include "core/document/text_file.h"

#include <fmt/core.h>
#include <iconv.h>

#include "core/base/error.h"
#include "core/base/text.h"
#include "core/document/diff.h"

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

std::string withPlainLineEnds(std::string_view text) {
  std::string plain;
  plain.reserve(text.size());
  for (std::size_t end = 0; (end = text.find('\r')) != std::string_view::npos; text.remove_prefix(end + 1)) {
    plain += text.substr(0, end);
    if (!text.substr(end).starts_with("\r\n")) plain += '\n';
  }
  return plain += text;
}

std::string withLineEndsOf(std::string_view original, const std::string& text) {
  const auto nextEnd = [&original]() -> std::string_view {
    const std::string_view rest = original.substr(std::min(original.find_first_of("\r\n"), original.size()));
    return rest.substr(0, rest.starts_with("\r\n") ? 2 : 1);
  };
  const std::string before = withPlainLineEnds(original);
  std::string_view end = nextEnd();
  std::string result;
  for (const DiffLine& line : diffLines(before, text)) {
    const bool ended = line.text.ends_with('\n');
    if (line.mark != '+' && ended) {
      end = nextEnd();
      original.remove_prefix(line.text.size() - 1 + end.size());
    }
    if (line.mark == '-') continue;
    result += line.text.substr(0, line.text.size() - (ended ? 1 : 0));
    if (ended) result += end;
  }
  return result;
}

}  // namespace

TextFile TextFile::read(const fs::path& path) {
  TextFile file;
  std::string bytes = readFile(path, kMaxDocumentBytes);
  if (bytes.starts_with(kMark)) file.encoding = Encoding::Utf8WithMark;
  if (bytes.starts_with("\xFF\xFE")) file.encoding = Encoding::Utf16LittleEndian;
  if (bytes.starts_with("\xFE\xFF")) file.encoding = Encoding::Utf16BigEndian;
  const char* wide = wideName(file.encoding);
  unsigned char bits = 0;
  for (const char byte : bytes) bits |= static_cast<unsigned char>(byte);
  const auto decoded = bits < 0x80 ? std::optional(std::move(bytes))
                                   : transcode(std::move(bytes), wide != nullptr ? wide : "UTF-8", "UTF-8");
  if (!decoded || contains(*decoded, {"\0", 1})) {
    throw Error(Error::Kind::Invalid, "encoding", fmt::format("{} is not UTF-8 or UTF-16 text.", path.string()),
                "Check that it is the right file, and save it as UTF-8.");
  }
  file.asRead = decoded->substr(decoded->starts_with(kMark) ? kMark.size() : 0);
  file.text = withPlainLineEnds(file.asRead);
  return file;
}

std::string TextFile::encoded() const {
  const std::string bytes = std::string(encoding == Encoding::Utf8 ? "" : kMark) +
                            (contains(asRead, "\r") ? withLineEndsOf(asRead, text) : text);
  const char* wide = wideName(encoding);
  return wide != nullptr ? transcode(bytes, "UTF-8", wide).value_or(bytes) : bytes;
}

bool TextFile::changedOnDisk(const fs::path& path) const {
  try {
    const TextFile now = read(path);
    return now.asRead != asRead || now.encoding != encoding;
  } catch (const Error&) {
    return true;
  }
}

void TextFile::writeBack(const fs::path& path) const {
  AtomicFile file(path);
  file.write(encoded());
  if (changedOnDisk(path)) {
    throw Error(Error::Kind::Invalid, "changed_on_disk",
                fmt::format("{} has changed on disk since it was read, so it was not overwritten.", path.string()),
                "Look at the new differences, and try again.");
  }
  file.commit();
}

}  // namespace tb
