#pragma once

#include <string>
#include <vector>

#include "core/document/edit.h"
#include "core/settings/study/study.h"

namespace tb {

// Each function returns the edits to a study's text for one user action. Default candidates are written into the text
// before one of them changes.

using Edits = std::vector<Edit>;

/// Set one field. A value equal to the default is removed instead, along with a section that this leaves empty.
Edits editSetting(const Study& study, const std::string& candidate, const Field& field, const Value& value);
Edits editCondition(const Study& study, const Field& field, const Value& value);
/// Writes a setting's default out, which turns a script's own value off.
Edits turnOffSetting(const Study& study, const std::string& candidate, const Field& field);
/// Gives settings, by dotted key, to the modules that a pattern matches. With none, it removes that entry.
Edits editModuleEntry(const Study& study, const std::string& candidate, const std::string& pattern,
                      const Value::Map& changes);
/// Names another model or command, in a study that is stored in `folder`. With no folder, paths are absolute.
Edits chooseSource(const Study& study, const ModelSource& model, const fs::path& folder);

Edits addCandidate(const Study& study, const std::string& name, const Settings& settings);
Edits removeCandidate(const Study& study, const std::string& name);
Edits renameCandidate(const Study& study, const std::string& name, const std::string& newName);
Edits chooseBaseline(const Study& study, const std::string& name);

/// Names the baseline, since tools that sort keys would change which candidate is first, and keeps the paths
/// right in the folder that the study is saved to.
Edits prepareForSaving(const Study& study, const fs::path& folder);

/// `wanted`, with a number added if a candidate already has that name.
std::string unusedName(const Study& study, const std::string& wanted);

}  // namespace tb
