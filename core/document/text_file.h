#pragma once

#include <string>

#include "core/base/files.h"

namespace tb {

inline constexpr std::size_t kMaxDocumentBytes = std::size_t{16} << 20;

/// A user's text file as UTF-8 with "\n" line ends, and what is needed to write it back as it was.
struct TextFile {
  enum class Encoding { Utf8, Utf8WithMark, Utf16LittleEndian, Utf16BigEndian };

  std::string text;
  Encoding encoding = Encoding::Utf8;
  std::string asRead = {};  // decoded, but with its original line ends

  /// Reads and decodes a file. Throws Error if it is unreadable, too large, or neither UTF-8 nor UTF-16.
  static TextFile read(const fs::path& path);
  /// The text in its original encoding. Unchanged lines keep their line ends; a new line copies the previous line's.
  std::string encoded() const;
  /// Whether the file at `path` is no longer what was read.
  bool changedOnDisk(const fs::path& path) const;
  /// Replaces the file that was read, atomically. Throws Error, and writes nothing, if that has changed meanwhile.
  void writeBack(const fs::path& path) const;
};

}  // namespace tb
