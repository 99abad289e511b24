#include "core/document/parse.h"

#include <unordered_map>

#include <fmt/core.h>

#include "core/base/text.h"
#include "core/document/json_as_yaml.h"
#include "core/document/scalar.h"
#include "core/document/scripts/command_line.h"
#include "core/document/yaml_events.h"

namespace tb {
namespace {

std::string textOf(const yaml_char_t* text) {
  return text != nullptr ? reinterpret_cast<const char*>(text) : "";
}

/// Finds keys in a mapping being built. Most mappings are so small that a linear search beats a hash table.
class KeyIndex {
 public:
  /// The key's index in `entries`. A new key gets entries.size(), and the caller must then append it.
  std::size_t placeOf(const std::string& key, const Value::Map& entries) {
    constexpr std::size_t kMaxSearched = 16;
    if (entries.size() < kMaxSearched) {
      return static_cast<std::size_t>(std::ranges::find(entries, key, &Value::Map::value_type::first) -
                                      entries.begin());
    }
    while (places_.size() < entries.size()) places_.emplace(entries[places_.size()].first, places_.size());
    return places_.try_emplace(key, entries.size()).first->second;
  }

 private:
  std::unordered_map<std::string, std::size_t> places_;
};

/// Builds values from events. Each read function starts at its value's first event and stops at its last.
class Composer {
 public:
  Composer(std::string_view text, Dialect dialect, Document& document)
      : text_(text), dialect_(dialect), events_(text), document_(document) {}

  void readStream() {
    for (events_.advance(); type() != YAML_STREAM_END_EVENT; events_.advance()) {
      if (type() != YAML_DOCUMENT_START_EVENT) continue;
      events_.advance();
      Value root = readValue({}, 0);
      if (root.isNull()) continue;  // as after a stray "---"
      if (!document_.root.isNull()) {
        throw ParseFailure("several_documents", "A second document starts here. Keep one document in a file.",
                           root.source().span);
      }
      document_.root = std::move(root);
    }
  }

 private:
  struct Size {
    std::size_t values = 0;
    std::size_t bytes = 0;
  };
  struct Anchor {
    Value value;
    Size size;
    int height = 0;
  };

  yaml_event_type_t type() const { return events_.current().type; }

  void count(Size added, int depth) {
    size_ = {size_.values + added.values, size_.bytes + added.bytes};
    deepest_ = std::max(deepest_, depth);
    if (depth > kMaxNesting) {
      throw ParseFailure("too_deep", fmt::format("Values are nested over {} deep. Flatten them.", kMaxNesting),
                         events_.span());
    }
    if (size_.values > kMaxValues || size_.bytes > kMaxExpandedBytes) {
      throw ParseFailure("too_large",
                         "With its aliases expanded, the file has over a million values or 64 MiB. Use fewer of them.",
                         events_.span());
    }
  }

  Value readValue(const Span& key, int depth) {
    Source source;
    source.span = events_.span();
    source.key = key;
    if (type() == YAML_ALIAS_EVENT) return readAlias(std::move(source), depth);

    const auto& data = events_.current().data;
    const std::string anchor = textOf(type() == YAML_SCALAR_EVENT          ? data.scalar.anchor
                                      : type() == YAML_MAPPING_START_EVENT ? data.mapping_start.anchor
                                                                           : data.sequence_start.anchor);
    const Size before = size_;
    const int deepestElsewhere = std::exchange(deepest_, depth);
    count({1, type() == YAML_SCALAR_EVENT ? data.scalar.length : 0}, depth);
    Value value = type() == YAML_SCALAR_EVENT          ? readScalar(source)
                  : type() == YAML_MAPPING_START_EVENT ? readMapping(source, depth)
                                                       : readList(source, depth);
    value.setSource(std::move(source));
    if (!anchor.empty()) {
      const Size own{size_.values - before.values, size_.bytes - before.bytes};
      count(own, depth);  // for the copy kept here
      anchors_[anchor] = {value, own, deepest_ - depth};
    }
    deepest_ = std::max(deepest_, deepestElsewhere);
    return value;
  }

  Value readAlias(Source source, int depth) {
    const std::string name = textOf(events_.current().data.alias.anchor);
    const auto found = anchors_.find(name);
    if (found == anchors_.end()) {
      throw ParseFailure("unknown_alias", fmt::format("No anchor &{} comes before this alias. Define it first.", name),
                         source.span);
    }
    count(found->second.size, depth + found->second.height);
    Value value = found->second.value;
    document_.aliases.push_back({source.span, value.source().span, value});
    source.alias = true;
    source.spelling = value.source().spelling;
    value.setSource(std::move(source));
    return value;
  }

  Value readScalar(Source& source) {
    const auto& scalar = events_.current().data.scalar;
    std::string text(reinterpret_cast<const char*>(scalar.value), scalar.length);
    // A block scalar's event reaches over the blank lines after it.
    while (source.span.end > source.span.begin && trimmed(text_.substr(source.span.end - 1, 1)).empty()) {
      --source.span.end;
    }
    const std::string tag = textOf(scalar.tag);
    if (tag.empty() ? scalar.style != YAML_PLAIN_SCALAR_STYLE : tag == YAML_STR_TAG || tag == "!") return text;
    Value value = typeScalar(text);
    const bool mayBeTyped = !value.isText() || (!text.empty() && contains("0123456789+-", text.substr(0, 1)));
    if (dialect_ == Dialect::PyYaml && !document_.json && mayBeTyped) {
      Value theirs = typeScalarAsPyYaml(text);
      document_.readsAlikeLeniently &= theirs == value;
      value = std::move(theirs);
    }
    if (mayBeTyped) source.spelling = std::move(text);
    return tag == YAML_FLOAT_TAG && value.isInteger() ? Value(*value.number()) : value;
  }

  Value readList(Source& source, int depth) {
    source.flow = events_.current().data.sequence_start.style == YAML_FLOW_SEQUENCE_STYLE;
    Value::List items;
    for (events_.advance(); type() != YAML_SEQUENCE_END_EVENT; events_.advance()) {
      source.contentEnd = items.emplace_back(readValue({}, depth + 1)).source().span.end;
    }
    source.span.end = source.flow ? events_.span().end : source.contentEnd;
    return items;
  }

  std::string readKey(Span& span, int depth) {
    const auto& scalar = events_.current().data.scalar;
    if (type() == YAML_SCALAR_EVENT && scalar.anchor == nullptr && scalar.style == YAML_PLAIN_SCALAR_STYLE &&
        scalar.length > 0) {
      count({1, scalar.length}, depth);  // the fast path for a plain key, which needs no Value
      span = events_.span();
      return {reinterpret_cast<const char*>(scalar.value), scalar.length};
    }
    const Value key = readValue({}, depth);
    span = key.source().span;
    if (key.isMap() || key.isList()) throw ParseFailure("syntax", "A key must be a name. Quote it.", span);
    return spelling(key);
  }

  Value readMapping(Source& source, int depth) {
    source.flow = events_.current().data.mapping_start.style == YAML_FLOW_MAPPING_STYLE;
    Value::Map entries;
    Value::List bases;
    KeyIndex keys;
    entries.reserve(4);
    for (events_.advance(); type() != YAML_MAPPING_END_EVENT; events_.advance()) {
      std::string name = readKey(source.lastKey, depth + 1);
      const bool merges = text_.substr(source.lastKey.begin, source.lastKey.end - source.lastKey.begin) == "<<";
      const std::size_t place = merges ? entries.size() : keys.placeOf(name, entries);
      const bool isNew = place == entries.size();
      if (!isNew) reportRepeat(name, entries[place].second.source().key.line, source.lastKey);
      events_.advance();
      Value value = readValue(source.lastKey, depth + 1);
      source.contentEnd = value.source().span.end;
      if (!isNew) {
        entries[place].second = std::move(value);
      } else if (!merges) {
        entries.emplace_back(std::move(name), std::move(value));
      } else if (value.isList()) {
        bases.insert(bases.end(), value.items().begin(), value.items().end());
      } else {
        bases.push_back(std::move(value));
      }
    }
    source.span.end = source.flow ? events_.span().end : source.contentEnd;
    for (const Value& base : bases) merge(base, entries, keys);
    return entries;
  }

  void reportRepeat(const std::string& name, int earlierLine, const Span& key) {
    const bool lastWins = dialect_ == Dialect::PyYaml;
    std::string message = fmt::format("{} is already set on line {}{}. Keep one of the two.", elided(name, 60),
                                      earlierLine, lastWins ? ", and this one silently replaces it" : "");
    if (!lastWins) throw ParseFailure("duplicate_key", std::move(message), key);
    document_.warnings.push_back({Severity::Warning, "duplicate_key", std::move(message), {name}, key});
    document_.readsAlikeLeniently = false;
  }

  static void merge(const Value& base, Value::Map& entries, KeyIndex& keys) {
    if (!base.isMap()) throw ParseFailure("syntax", "<< merges only mappings. Give it one.", base.source().span);
    for (const auto& [name, value] : base.entries()) {
      if (keys.placeOf(name, entries) < entries.size()) continue;
      Source source = value.source();
      source.merged = true;
      entries.emplace_back(name, value).second.setSource(std::move(source));
    }
  }

  std::string_view text_;
  Dialect dialect_;
  YamlEvents events_;
  Document& document_;
  std::unordered_map<std::string, Anchor> anchors_;
  Size size_;
  int deepest_ = 0;
};

}  // namespace

Document parseDocument(std::string_view text, Dialect dialect) {
  Document document;
  if (isCommandLine(dialect)) {
    document.root = parseCommandLine(text);
    return document;
  }
  document.json = looksLikeJson(text);
  const std::string rewritten = document.json ? jsonAsYaml(text) : "";
  try {
    Composer(document.json ? rewritten : text, dialect, document).readStream();
  } catch (const ParseFailure& failure) {
    document.root = {};
    document.error = failure.diagnostic;
  }
  return document;
}

}  // namespace tb
