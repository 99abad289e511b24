#include "core/document/splice.h"

#include "core/base/text.h"
#include "core/document/json.h"
#include "core/document/scalar.h"
#include "core/document/yaml.h"

namespace tb {
namespace {

bool isBlockCollection(const Value& value) {
  return (value.isMap() || value.isList()) && !value.source().flow && !value.source().alias;
}

}  // namespace

std::string Splice::appliedTo(std::string_view document) const {
  return std::string(document.substr(0, begin)) + text + std::string(document.substr(end));
}

Splicer::Splicer(std::string_view text, const Document& document) : text_(text), json_(document.json) {
  for (const auto& entry : document.root.entries()) {
    const Source& source = entry.second.source();
    if (!entry.second.isMap() || !isBlockCollection(entry.second) || source.merged) continue;
    indentStep_ = std::max(1, source.lastKey.column - source.key.column);
    break;
  }
}

std::string Splicer::blockBelow(const Value& mapping, int column) const {
  std::string lines =
      "\n" + toYaml(mapping, static_cast<std::size_t>(column - 1), static_cast<std::size_t>(indentStep_));
  lines.pop_back();
  return lines;
}

std::string Splicer::inStyleOf(const Value& old, const Value& replacement) const {
  const std::string before = slice(old.source().span.begin, old.source().span.end);
  const std::string anchor = before.starts_with('&') ? before.substr(0, before.find_first_of(" \n")) + " " : "";
  const std::string written = onOneLine(replacement);
  const bool wasQuoted = old.isText() && (before.ends_with('"') || before.ends_with('\''));
  const bool bare = replacement.isText() && written == replacement.text();
  return anchor + (wasQuoted && bare ? before.back() + written + before.back() : written);
}

std::string Splicer::copyOnOneLine(const Value& value) const {
  if (json_) return toJsonLine(value);
  Words parts;
  for (const Value& item : value.items()) parts.push_back(copyOnOneLine(item));
  for (const auto& [key, item] : value.entries()) {
    const Span& written = item.source().key;
    const std::string name = slice(written.begin, written.end);
    const bool typedKey = name == key && !typeScalar(name).isText() && !name.empty();
    parts.push_back((typedKey ? name : scalarToYaml(key)) + ": " + copyOnOneLine(item));
  }
  if (value.isList()) return "[" + join(parts, ", ") + "]";
  if (value.isMap()) return "{" + join(parts, ", ") + "}";
  const std::string& written = value.source().spelling;
  return written.empty() || written.find_first_of(",:[]{}\n") != std::string::npos ? scalarToYaml(value) : written;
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
    return {afterColon(old), end,
            slice(source.span.end, end) + blockBelow(replacement, source.key.column + indentStep_)};
  }
  if (source.span.begin == source.span.end || isBlockCollection(old)) {
    return {afterColon(old), std::max(afterColon(old), source.span.end), " " + onOneLine(replacement)};
  }
  return {source.span.begin, source.span.end, inStyleOf(old, replacement)};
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
    const bool spacedSections =
        source.key.line == 0 && value.isMap() && slice(0, source.lastKey.begin).ends_with("\n\n");
    return {end, end, (spacedSections ? "\n" : "") + blockBelow(Value::map({{key, value}}), source.lastKey.column)};
  }
  const std::string margin = slice(lineStart(source.lastKey.begin), source.lastKey.begin);
  const std::string separator = trimmed(margin).empty() ? ",\n" + margin : ", ";
  return {source.contentEnd, source.contentEnd, separator + onOneLine(key) + ": " + onOneLine(value)};
}

Splice Splicer::insertBeforeLast(const Value& mapping, const std::string& key, const Value& value) const {
  const Span& last = mapping.source().lastKey;
  return {lineStart(last.begin), lineStart(last.begin),
          blockBelow(Value::map({{key, value}}), last.column).substr(1) + "\n"};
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
    if (&first == &old && !second.source().merged && source.key.begin < second.source().key.begin)
      return {source.key.begin, second.source().key.begin, ""};
    if (&second == &old && source.key.begin == outer.lastKey.begin && first.source().span.end < source.span.end)
      return {first.source().span.end, source.span.end, ""};
  }
  return {};
}

Splice Splicer::rename(const Value& old, const std::string& key) const {
  return {old.source().key.begin, old.source().key.end, onOneLine(key)};
}

}  // namespace tb
