#pragma once

#include <string>
#include <vector>

#include "core/base/files.h"
#include "core/settings/schema/field_values.h"

namespace tb {

/// A local file, besides the model, that a study names.
struct StudyFile {
  std::string key;       // keys::workload::weights, keys::workload::inputs_file or keys::workload::loss
  fs::path path;         // absolute; weights may be a folder, or an index with its shards beside it
  std::string function;  // the loss function's name, if one is given

  /// The value of `key` that names this file.
  std::string text() const { return function.empty() ? path.string() : path.string() + ":" + function; }
};

/// Lists the workload's files, resolved against `folder`. A study from readStudy() has absolute paths and needs none.
std::vector<StudyFile> studyFiles(const Conditions& conditions, const fs::path& folder = {});

}  // namespace tb
