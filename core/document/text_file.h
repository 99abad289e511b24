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
  bool windowsLineEnds = false;

  /// Throws Error.
  static TextFile read(const fs::path& path);
  std::string encoded() const;
};

}  // namespace tb
