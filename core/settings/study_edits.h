#pragma once

#include <string>
#include <vector>

#include "core/document/edit.h"
#include "core/settings/study.h"

namespace tb {

// Each function gives the edits to a study's text for one thing that a user does. Default candidates are written out
// before one of them changes.

using Edits = std::vector<Edit>;

/// A default value is removed, and with it a section that it leaves empty.
Edits editSetting(const Study& study, const std::string& candidate, const Field& field, const Value& value);
Edits editCondition(const Study& study, const Field& field, const Value& value);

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
