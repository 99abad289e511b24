#include "core/settings/schema/field_reader.h"

#include <fmt/core.h>

#include "core/document/scalar.h"
#include "core/document/yaml.h"
#include "core/settings/schema/lenient.h"

namespace tb {
namespace {

Path extended(Path path, const std::string& key) {
  path.push_back(key);
  return path;
}

std::string shown(const Value& value) {
  return elided(toYamlLine(value), 60);
}

/// The value with each misspelt choice corrected, if all of them can be.
std::optional<Value> corrected(const Field& field, const Value& written) {
  const auto correct = [&](const Value& word) -> std::optional<Value> {
    if (coerce(field, word)) return word;
    if (const auto guess = closest(spelling(word), field.choices)) return Value(*guess);
    return std::nullopt;
  };
  if (!written.isList()) return correct(written);
  Value::List items;
  for (const Value& item : written.items()) items.push_back(correct(item).value_or(item));
  return coerce(field, items);
}

class FieldReader {
 public:
  FieldReader(FieldValues& values, Diagnostics& diagnostics) : values_(values), diagnostics_(diagnostics) {}

  /// Reads one mapping. `section` is its key prefix: empty at the top level, and otherwise ending in a dot.
  void readSection(const Value& mapping, const Path& where, const std::string& section, const Words& otherKeys) {
    if (!mapping.isMap() && !mapping.isNull()) {
      reportNotMapping(mapping, where, section);
      return;
    }
    Words seen;
    seen.reserve(mapping.entries().size());
    Path path = extended(where, "");
    for (const auto& [written, value] : mapping.entries()) {
      const std::string key = canonicalKey(written);
      const Field* field = contains(key, ".") ? nullptr : findField(values_.fields(), section + key);
      const bool isSection = field == nullptr && section.empty() && hasSection(key);
      path.back() = written;
      if (field == nullptr && !isSection && !contains(otherKeys, key)) {
        Words known = keysIn(section);
        known.insert(known.end(), otherKeys.begin(), otherKeys.end());
        reportUnknownKey(mapping, value, path, known);
      } else if (contains(seen, key)) {
        diagnostics_.push_back({.code = "duplicate_key",
                                .message = fmt::format("{} is set twice.", section + key),
                                .path = path,
                                .span = value.source().key,
                                .fix = removal(path)});
      } else {
        seen.push_back(key);
        if (field != nullptr) {
          readField(*field, value, path);
        } else if (isSection) {
          readSection(value, path, key + ".", {});
        }
      }
    }
  }

 private:
  static Fix removal(const Path& path) { return {"Remove " + elided(path.back(), 40), {Edit::remove(path)}}; }

  bool hasSection(const std::string& name) const {
    return std::ranges::any_of(values_.fields(), [&](const Field& field) {
      return field.key.starts_with(name) && field.key[name.size()] == '.';
    });
  }

  Words keysIn(const std::string& section) const {
    Words keys;
    for (const Field& field : values_.fields()) {
      if (!field.key.starts_with(section)) continue;
      std::string key = section.empty() ? field.section() : field.key.substr(section.size());
      if (keys.empty() || keys.back() != key) keys.push_back(std::move(key));
    }
    return keys;
  }

  void readField(const Field& field, const Value& written, const Path& path) {
    if (auto value = coerce(field, written)) {
      values_.setAt(field.key, std::move(*value));
      return;
    }
    const auto guess = corrected(field, written);
    diagnostics_.push_back(
        {.code = field.choices.empty() ? "wrong_type" : "unknown_value",
         .message = fmt::format("{} must be {}, not {}.", field.key, expectation(field), shown(written)),
         .path = path,
         .span = markedSpan(written),
         .fix = guess ? Fix{"Use " + shown(*guess), {Edit::set(path, *guess)}}
                      : Fix{"Use the default", {Edit::remove(path)}}});
  }

  void reportNotMapping(const Value& written, const Path& path, const std::string& section) {
    Diagnostic diagnostic{.code = "wrong_type",
                          .message = fmt::format("{} must be a mapping of keys to values, not {}.",
                                                 path.empty() ? "The file" : path.back(), shown(written)),
                          .path = path,
                          .span = markedSpan(written)};
    if (written.isFlag() && findField(values_.fields(), section + "enabled") != nullptr) {
      const Value meant = Value::map({{"enabled", written.isTrue()}});
      diagnostic.fix = Fix{"Use " + shown(meant), {Edit::set(path, meant)}};
    }
    diagnostics_.push_back(std::move(diagnostic));
  }

  void reportUnknownKey(const Value& mapping, const Value& value, const Path& path, const Words& known) {
    const std::string key = canonicalKey(path.back());
    Diagnostic diagnostic{.code = "unknown_key",
                          .message = fmt::format("{} is not a key here.", elided(path.back(), 60)),
                          .path = path,
                          .span = value.source().key,
                          .fix = removal(path)};
    const auto home = std::find_if(values_.fields().begin(), values_.fields().end(), [&](const Field& field) {
      return field.key == key || field.key.ends_with("." + key);
    });
    if (const auto guess = closest(key, known)) {
      diagnostic.message += fmt::format(" Did you mean {}?", *guess);
      if (mapping.find(*guess) == nullptr) diagnostic.fix = Fix{"Rename to " + *guess, {Edit::rename(path, *guess)}};
    } else if (home != values_.fields().end() && contains(known, home->section())) {
      diagnostic.message += fmt::format(" It belongs under {}.", home->section());
      const Path destination =
          extended({path.begin(), path.end() - 1}, spelledPath(mapping, {home->section()}).front());
      diagnostic.fix = Fix{"Move under " + home->section(),
                           {Edit::set(extended(destination, home->path().back()), value), Edit::remove(path)}};
    } else {
      diagnostic.message += fmt::format(" The keys are {}.", listed(known, "and"));
    }
    diagnostics_.push_back(std::move(diagnostic));
  }

  FieldValues& values_;
  Diagnostics& diagnostics_;
};

}  // namespace

void readFields(const Value& mapping, const Path& where, const Words& otherKeys, FieldValues& values,
                Diagnostics& diagnostics) {
  FieldReader(values, diagnostics).readSection(mapping, where, "", otherKeys);
}

const Value& findLeniently(const Value& mapping, const std::string& key) {
  return mapping[spelledPath(mapping, {key}).front()];
}

void checkVersion(const Value& mapping, const Path& where, Diagnostics& diagnostics) {
  const Value& version = findLeniently(mapping, "version");
  if (version.isNull() || typeScalar(spelling(version)).number() == kSettingsVersion) return;
  diagnostics.push_back(
      {.code = "unsupported_version",
       .message = fmt::format("This is version {} of the format, and this tunebench reads version {}. "
                              "Upgrade tunebench.",
                              shown(version), kSettingsVersion),
       .path = extended(where, "version"),
       .span = markedSpan(version)});
}

void locate(Diagnostic& diagnostic, const Value& root) {
  diagnostic.path = spelledPath(root, diagnostic.path);
  for (Path& path : diagnostic.related) path = spelledPath(root, path);
  if (diagnostic.fix) {
    for (Edit& edit : diagnostic.fix->edits) edit.path = spelledPath(root, edit.path);
  }
  const Value* node = &root;
  for (const std::string& key : diagnostic.path) {
    const Value* child = node->find(key);
    if (child == nullptr) break;
    node = child;
  }
  diagnostic.span = markedSpan(*node);
}

}  // namespace tb
