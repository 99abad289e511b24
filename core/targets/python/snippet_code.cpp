#include "core/targets/python/snippet_code.h"

#include <set>

#include <fmt/core.h>

#include "core/document/python_literal.h"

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
    return std::ranges::any_of(keys, [&](const std::string& key) {
      return settings.isChangedAt(key) && (only.empty() || contains(only, settings.valueAt(key).text()));
    });
  }
};

#include "snippet_pieces.inc"

std::string changedArguments(const Settings& settings) {
  Words arguments;
  for (const Field* field : settings.changedFields()) {
    const std::string value = toPython(settings.valueAt(field->key));
    arguments.push_back(field->attribute + "=" +
                        (field->type == FieldType::ChoiceList ? "tuple(" + value + ")" : value));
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
