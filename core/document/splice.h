#pragma once

#include <string>
#include <string_view>

#include "core/document/parse.h"

namespace tb {

/// Puts `text` in place of the bytes from `begin` to `end`.
struct Splice {
  std::size_t begin = 0;
  std::size_t end = 0;
  std::string text;

  std::string appliedTo(std::string_view document) const;
};

/// Works out the smallest change to a document's text, in the style of its surroundings. Values that it is asked about
/// must have been parsed from that text, and not be reached through an alias or a merge.
class Splicer {
 public:
  Splicer(std::string_view text, const Document& document);

  Splice replace(const Value& parent, const Value& old, const Value& replacement) const;
  Splice replaceRoot(const Value& old, const Value& replacement) const;
  Splice insert(const Value& mapping, const std::string& key, const Value& value) const;
  /// For a block mapping whose last value, a block scalar, would be changed by a line after it.
  Splice insertBeforeLast(const Value& mapping, const std::string& key, const Value& value) const;
  Splice remove(const Value& mapping, const Value& old) const;
  Splice rename(const Value& old, const std::string& key) const;
  std::string onOneLine(const Value& value) const;
  /// The same, with numbers and the like spelled as they were written, since readers differ on what those mean.
  std::string copyOnOneLine(const Value& value) const;

 private:
  std::size_t lineStart(std::size_t at) const;
  std::size_t lineEnd(std::size_t at) const;
  std::size_t afterColon(const Value& value) const;
  std::string slice(std::size_t begin, std::size_t end) const;
  /// Lines to put at the end of an existing one.
  std::string blockBelow(const Value& mapping, int column) const;
  /// With the anchor and the kind of quotes that the old value had.
  std::string inStyleOf(const Value& old, const Value& replacement) const;

  std::string_view text_;
  bool json_;
  int indentStep_ = 2;
};

}  // namespace tb
