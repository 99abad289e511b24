#include "core/document/text_file.h"

#include <locale>

#include <fmt/core.h>
#include <simdjson.h>

#include "core/base/error.h"
#include "core/base/text.h"
#include "core/document/diff.h"

namespace tb {
namespace {

constexpr std::string_view kMark = "\xEF\xBB\xBF";

// Not iconv, whose UTF-16 is a plugin of the system's glibc: the packages bring a glibc of their own.
const auto& utf16Facet() {
  return std::use_facet<std::codecvt<char16_t, char8_t, std::mbstate_t>>(std::locale::classic());
}

std::optional<std::string> fromUtf16(std::string_view bytes, bool bigEndian) {
  std::u16string units;
  for (std::size_t at = 0; at + 1 < bytes.size(); at += 2) {
    const auto byte = [&](bool second) { return static_cast<unsigned char>(bytes[at + (second ? 1 : 0)]); };
    units += static_cast<char16_t>(byte(!bigEndian) << 8 | byte(bigEndian));
  }
  std::u8string text(units.size() * 3, u8'\0');
  std::mbstate_t state{};
  const char16_t* read = nullptr;
  char8_t* written = nullptr;
  utf16Facet().out(state, units.data(), units.data() + units.size(), read, text.data(), text.data() + text.size(),
                   written);
  if (static_cast<std::size_t>(read - units.data()) * 2 != bytes.size()) return std::nullopt;
  return std::string(text.data(), written);
}

std::string toUtf16(std::string_view bytes, bool bigEndian) {
  const std::u8string text(bytes.begin(), bytes.end());
  std::u16string units(text.size(), u'\0');
  std::mbstate_t state{};
  const char8_t* read = nullptr;
  char16_t* written = nullptr;
  utf16Facet().in(state, text.data(), text.data() + text.size(), read, units.data(), units.data() + units.size(),
                  written);
  if (read != text.data() + text.size()) return std::string(bytes);
  std::string wide;
  for (const char16_t unit : std::u16string_view(units.data(), written)) {
    wide += {static_cast<char>(bigEndian ? unit >> 8 : unit), static_cast<char>(bigEndian ? unit : unit >> 8)};
  }
  return wide;
}

bool isWide(TextFile::Encoding encoding) {
  return encoding == TextFile::Encoding::Utf16LittleEndian || encoding == TextFile::Encoding::Utf16BigEndian;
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
  const auto decoded = isWide(file.encoding) ? fromUtf16(bytes, file.encoding == Encoding::Utf16BigEndian)
                                             : std::optional(std::move(bytes));
  if (!decoded || !simdjson::validate_utf8(*decoded) || contains(*decoded, {"\0", 1})) {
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
  return isWide(encoding) ? toUtf16(bytes, encoding == Encoding::Utf16BigEndian) : bytes;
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
