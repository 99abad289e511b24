#pragma once

#include <string>

#include "core/base/files.h"

namespace tb {

inline constexpr std::size_t kMostDocumentBytes = std::size_t{16} << 20;

/// A user's text file as UTF-8 with "\n" line ends, and what is needed to write it back as it was.
struct TextFile {
  enum class Encoding { Utf8, Utf8WithMark, Utf16LittleEndian, Utf16BigEndian };

  std::string text;
  Encoding encoding = Encoding::Utf8;
  std::string asRead = {};  // decoded, with the line ends that it had

  /// Throws Error.
  static TextFile read(const fs::path& path);
  /// Lines that are as they were read keep their ends, and a new line takes that of the one before it.
  std::string encoded() const;
  /// Whether the file at `path` is no longer what was read.
  bool changedOnDisk(const fs::path& path) const;
  /// Replaces the file that was read, atomically. Throws Error, and writes nothing, if that has changed meanwhile.
  void writeBack(const fs::path& path) const;
};

}  // namespace tb
