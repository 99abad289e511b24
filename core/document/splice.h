#pragma once

#include <string>
#include <string_view>

#include "core/document/parse.h"

namespace tb {

/// A text replacement: `text` takes the place of the bytes from `begin` to `end`.
struct Splice {
  std::size_t begin = 0;
  std::size_t end = 0;
  std::string text;

  std::string appliedTo(std::string_view document) const;
};

/// Computes the smallest change to a document's text, in the style of its surroundings. The values passed to it
/// must have been parsed from that text, and not be reached through an alias or a merge.
class Splicer {
 public:
  Splicer(std::string_view text, const Document& document);

  Splice replace(const Value& parent, const Value& old, const Value& replacement) const;
  Splice replaceRoot(const Value& old, const Value& replacement) const;
  Splice insert(const Value& mapping, const std::string& key, const Value& value) const;
  /// Inserts above the last key, for a mapping that ends in a block scalar which a line after it would change.
  Splice insertBeforeLast(const Value& mapping, const std::string& key, const Value& value) const;
  Splice remove(const Value& mapping, const Value& old) const;
  Splice rename(const Value& old, const std::string& key) const;
  std::string onOneLine(const Value& value) const;
  /// Like onOneLine(), but plain scalars keep their original spelling, since YAML parsers differ on what they mean.
  std::string copyOnOneLine(const Value& value) const;

 private:
  std::size_t lineStart(std::size_t at) const;
  std::size_t lineEnd(std::size_t at) const;
  std::size_t afterColon(const Value& value) const;
  std::string slice(std::size_t begin, std::size_t end) const;
  /// The mapping in block style at this column, to append to the end of an existing line.
  std::string blockBelow(const Value& mapping, int column) const;
  /// Serializes the replacement with the old value's anchor and kind of quotes.
  std::string inStyleOf(const Value& old, const Value& replacement) const;

  std::string_view text_;
  bool json_;
  int indentStep_ = 2;
};

}  // namespace tb
