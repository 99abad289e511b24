#include "core/document/splice.h"

#include "core/base/text.h"
#include "core/document/json.h"
#include "core/document/yaml.h"

namespace tb {
namespace {

/// Lines to put at the end of an existing one.
std::string blockBelow(const Value& mapping, int column) {
  std::string lines = "\n" + toYaml(mapping, static_cast<std::size_t>(column - 1));
  lines.pop_back();
  return lines;
}

bool isBlockCollection(const Value& value) {
  return (value.isMap() || value.isList()) && !value.source().flow && !value.source().alias;
}

}  // namespace

std::string Splice::appliedTo(std::string_view document) const {
  return std::string(document.substr(0, begin)) + text + std::string(document.substr(end));
}

std::string Splicer::onOneLine(const Value& value) const {
  return json_ ? toJsonLine(value) : toYamlLine(value);
}

std::size_t Splicer::lineStart(std::size_t at) const {
  return text_.substr(0, at).rfind('\n') + 1;
}
std::size_t Splicer::lineEnd(std::size_t at) const {
  return std::min(text_.find('\n', at), text_.size());
}

std::size_t Splicer::afterColon(const Value& value) const {
  return std::min(text_.find(':', value.source().key.end), text_.size() - 1) + 1;
}

std::string Splicer::slice(std::size_t begin, std::size_t end) const {
  return std::string(text_.substr(begin, end - begin));
}

Splice Splicer::replace(const Value& parent, const Value& old, const Value& replacement) const {
  const Source& source = old.source();
  const bool wasEmpty = old.isNull() || (old.isMap() && old.entries().empty());
  if (!parent.source().flow && !replacement.entries().empty() && (wasEmpty || isBlockCollection(old))) {
    const std::size_t end = lineEnd(source.span.end);
    return {afterColon(old), end, slice(source.span.end, end) + blockBelow(replacement, source.key.column + 2)};
  }
  if (source.span.begin == source.span.end || isBlockCollection(old)) {
    return {afterColon(old), std::max(afterColon(old), source.span.end), " " + onOneLine(replacement)};
  }
  return {source.span.begin, source.span.end, onOneLine(replacement)};
}

Splice Splicer::replaceRoot(const Value& old, const Value& replacement) const {
  if (old.source().span.line == 0) {  // the text is empty, or only comments
    return {text_.size(), text_.size(), (text_.empty() || text_.ends_with('\n') ? "" : "\n") + toYaml(replacement)};
  }
  const std::string written = old.source().flow ? onOneLine(replacement) : toYaml(replacement);
  return {old.source().span.begin, old.source().span.end, std::string(trimmed(written))};
}

Splice Splicer::insert(const Value& mapping, const std::string& key, const Value& value) const {
  const Source& source = mapping.source();
  if (!source.flow) {
    const std::size_t end = lineEnd(source.contentEnd);
    return {end, end, blockBelow(Value::map({{key, value}}), source.lastKey.column)};
  }
  const std::string margin = slice(lineStart(source.lastKey.begin), source.lastKey.begin);
  const std::string separator = trimmed(margin).empty() ? ",\n" + margin : ", ";
  return {source.contentEnd, source.contentEnd, separator + onOneLine(key) + ": " + onOneLine(value)};
}

Splice Splicer::remove(const Value& mapping, const Value& old) const {
  const Source& source = old.source();
  const Source& outer = mapping.source();
  const bool only = mapping.entries().size() == 1;
  if (!outer.flow) {
    const std::size_t begin = lineStart(source.key.begin);
    const std::size_t end = std::min(lineEnd(source.span.end) + 1, text_.size());
    if (!only) return {begin, end, ""};
    if (outer.key.line == 0) return {begin, end, "{}\n"};
    return {afterColon(mapping), end, " {}" + slice(afterColon(mapping), begin)};
  }
  if (only) return {outer.span.begin, outer.span.end, "{}"};
  for (std::size_t i = 0; i + 1 < mapping.entries().size(); ++i) {
    const Value& first = mapping.entries()[i].second;
    const Value& second = mapping.entries()[i + 1].second;
    if (&first == &old && !second.source().merged) return {source.key.begin, second.source().key.begin, ""};
    if (&second == &old && source.key.begin == outer.lastKey.begin)
      return {first.source().span.end, source.span.end, ""};
  }
  return {};
}

Splice Splicer::rename(const Value& old, const std::string& key) const {
  return {old.source().key.begin, old.source().key.end, onOneLine(key)};
}

}  // namespace tb
