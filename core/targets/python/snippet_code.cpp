#include "core/targets/python/snippet_code.h"

#include <set>

#include <fmt/core.h>

#include "core/document/python_literal.h"
#include "core/settings/sections/module_entries.h"

namespace tb {
namespace {

/// An import or a definition from the tunebench package's source. Each comes after those that it names.
struct Piece {
  std::string_view text;
  bool isImport;
};

struct Transform {
  std::string name;
  Words keys;  // the transform is needed if one of these settings is changed
  Words only;  // if not empty, only to one of these values
  std::vector<std::size_t> pieces;

  bool isAskedFor(const Settings& settings) const {
    const auto asks = [&](const Settings& own) {
      return std::ranges::any_of(keys, [&](const std::string& key) {
        return own.isChangedAt(key) && (only.empty() || contains(only, own.valueAt(key).text()));
      });
    };
    return asks(settings) || std::ranges::any_of(moduleEntries(settings), asks, &ModuleEntry::own);
  }
};

#include "snippet_pieces.inc"

std::string literalOf(const Field& field, const Value& value) {
  return field.type == FieldType::ChoiceList ? "tuple(" + toPython(value) + ")" : toPython(value);
}

/// The entries as the package's reader leaves them: by attribute, and with Python's own defaults.
std::string entriesLiteral(const Settings& settings) {
  Words entries;
  for (const ModuleEntry& entry : moduleEntries(settings)) {
    Words arguments;
    for (const Field& field : settingsFields()) {
      if (!entry.spells(field.key)) continue;
      arguments.push_back(field.attribute + "=" +
                          (entry.own.isChangedAt(field.key) ? literalOf(field, entry.own.valueAt(field.key))
                                                            : "Settings." + field.attribute));
    }
    entries.push_back(toPython(entry.pattern) + ": dict(" + join(arguments, ", ") + ")");
  }
  return "{" + join(entries, ", ") + "}";
}

std::string changedArguments(const Settings& settings) {
  Words arguments;
  for (const Field* field : settings.changedFields()) {
    arguments.push_back(
        field->attribute + "=" +
        (field->key == keys::modules ? entriesLiteral(settings) : literalOf(*field, settings.valueAt(field->key))));
  }
  return join(arguments, ", ");
}

}  // namespace

std::string snippetCode(const Settings& settings) {
  std::set<std::size_t> needed(std::begin(kAlwaysNeeded), std::end(kAlwaysNeeded));
  Words names;
  for (const Transform& transform : kTransforms) {
    if (!transform.isAskedFor(settings)) continue;
    needed.insert(transform.pieces.begin(), transform.pieces.end());
    names.push_back(transform.name);
  }
  Words imports;
  std::string definitions;
  for (const std::size_t index : needed) {
    if (kPieces[index].isImport) imports.emplace_back(kPieces[index].text);
    if (!kPieces[index].isImport) definitions += fmt::format("\n\n{}\n", kPieces[index].text);
  }
  std::ranges::sort(imports, {}, [](const std::string& line) { return std::pair(line.starts_with("from"), line); });
  return fmt::format(
      "# What follows is the tunebench package's own code for these settings. The functions to call are at the "
      "end.\n{}\n{}\n\nSETTINGS = Settings({})\nTRANSFORMS = [{}]\n",
      join(imports, "\n"), definitions, changedArguments(settings), join(names, ", "));
}

}  // namespace tb
