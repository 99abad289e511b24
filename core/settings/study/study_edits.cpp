#include "core/settings/study/study_edits.h"

#include "core/base/error.h"
#include "core/document/scalar.h"
#include "core/settings/schema/field_reader.h"
#include "core/settings/schema/lenient.h"
#include "core/settings/schema/target_defaults.h"
#include "core/settings/sections/study_files.h"

namespace tb {
namespace {

/// Adds the edit that writes out the default candidates, if the study uses them. Returns the document after that edit.
Value writeOutCandidates(const Study& study, Edits& edits) {
  Value root = study.root;
  if (study.defaultCandidates) {
    edits.push_back(Edit::set(spelledPath(root, {"candidates"}), study.toValue()["candidates"]));
    root.setPath(edits.back().path, edits.back().value);
  }
  return root;
}

void editField(const Value& root, Path where, const Field& field, const Value& value, Edits& edits,
               bool writesDefault = false) {
  const Path own = field.path();
  where.insert(where.end(), own.begin(), own.end());
  Path path = spelledPath(root, where);
  if (value != field.defaultValue || writesDefault) {
    edits.push_back(Edit::set(path, value));
  } else if (root.findPath(path) != nullptr) {
    const Path section(path.begin(), path.end() - 1);
    const Value& siblings = *root.findPath(section);
    edits.push_back(
        Edit::remove(own.size() > 1 && siblings.entries().size() == 1 && !siblings.source().merged ? section : path));
  }
}

bool resolvesAlike(const Study& study, const fs::path& folder) {
  try {
    return sourceIn(study.root, folder) == study.model;
  } catch (const Error&) {
    return false;
  }
}

}  // namespace

Edits editSetting(const Study& study, const std::string& candidate, const Field& field, const Value& value) {
  Edits edits;
  const Candidate* edited = study.find(candidate);
  editField(writeOutCandidates(study, edits), {"candidates", candidate}, field, value, edits,
            edited != nullptr && mustBeWritten(study.target(), field.key, edited->settings));
  return edits;
}

Edits turnOffSetting(const Study& study, const std::string& candidate, const Field& field) {
  Edits edits;
  editField(writeOutCandidates(study, edits), {"candidates", candidate}, field, field.defaultValue, edits, true);
  return edits;
}

Edits editModuleEntry(const Study& study, const std::string& candidate, const std::string& pattern,
                      const Value::Map& changes) {
  Edits edits;
  Value root = writeOutCandidates(study, edits);
  const Path section = spelledPath(root, {"candidates", candidate, keys::modules});
  Path entry = section;
  entry.push_back(pattern);
  if (changes.empty() && root.findPath(entry) != nullptr)
    edits.push_back(Edit::remove(root.findPath(section)->entries().size() == 1 ? section : entry));
  for (const auto& [key, value] : changes) {
    Path path = entry;
    for (std::string& name : split(key, '.')) path.push_back(std::move(name));
    edits.push_back(Edit::set(spelledPath(root, path), value));
  }
  return edits;
}

Edits chooseSource(const Study& study, const ModelSource& model, const fs::path& folder) {
  const Value entries = model.studyEntries(folder);
  Edits edits;
  for (const char* key : {"model", "command", "directory"}) {
    const Path path = spelledPath(study.root, {key});
    const Value* written = study.root.findPath(path);
    if (entries[key].isNull() && written != nullptr) edits.push_back(Edit::remove(path));
    if (!entries[key].isNull() && (written == nullptr || *written != entries[key]))
      edits.push_back(Edit::set(path, entries[key]));
  }
  return edits;
}

Edits editCondition(const Study& study, const Field& field, const Value& value) {
  Edits edits;
  editField(study.root, {}, field, value, edits);
  return edits;
}

Edits addCandidate(const Study& study, const std::string& name, const Settings& settings) {
  Edits edits;
  const Value root = writeOutCandidates(study, edits);
  edits.push_back(Edit::set(spelledPath(root, {"candidates", name}), toValueForTarget(study.target(), settings)));
  return edits;
}

Edits removeCandidate(const Study& study, const std::string& name) {
  if (study.candidates.size() < 2) {
    throw Error(Error::Kind::Invalid, "last_candidate", "A study needs a candidate.", "Add another one first.");
  }
  Edits edits;
  const Value root = writeOutCandidates(study, edits);
  edits.push_back(Edit::remove(spelledPath(root, {"candidates", name})));
  if (name == study.baseline) {
    edits.push_back(
        chooseBaseline(study, study.candidates[study.candidates.front().name == name ? 1 : 0].name).front());
  }
  return edits;
}

Edits renameCandidate(const Study& study, const std::string& name, const std::string& newName) {
  Edits edits;
  const Value root = writeOutCandidates(study, edits);
  edits.push_back(Edit::rename(spelledPath(root, {"candidates", name}), newName));
  if (name == study.baseline) edits.push_back(chooseBaseline(study, newName).front());
  return edits;
}

Edits chooseBaseline(const Study& study, const std::string& name) {
  return {Edit::set(spelledPath(study.root, {"baseline"}), name)};
}

Edits prepareForSaving(const Study& study, const fs::path& folder) {
  Edits edits;
  if (!study.baseline.empty() && findLeniently(study.root, "baseline").isNull()) {
    edits = chooseBaseline(study, study.baseline);
  }
  if (study.model && !resolvesAlike(study, folder)) {
    std::ranges::move(chooseSource(study, *study.model, folder), std::back_inserter(edits));
  }
  for (const StudyFile& there : studyFiles(study.conditionsAsWritten(), folder)) {
    const std::string& here = study.conditions.valueAt(there.key).text();
    if (there.text() == here) continue;
    const std::string inside = (absolutePath(".", folder) / "").string();
    edits.push_back(Edit::set(spelledPath(study.root, split(there.key, '.')),
                              here.starts_with(inside) ? here.substr(inside.size()) : here));
  }
  return edits;
}

std::string unusedName(const Study& study, const std::string& wanted) {
  std::string name = wanted;
  for (int number = 2; study.find(name) != nullptr; ++number) name = wanted + "-" + std::to_string(number);
  return name;
}

}  // namespace tb
