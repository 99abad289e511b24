#pragma once

#include <string>
#include <vector>

#include "core/base/files.h"
#include "core/settings/field_values.h"

namespace tb {

/// A local file, besides the model, that a study names.
struct StudyFile {
  std::string key;       // "workload.weights", "workload.inputs_file" or "workload.loss"
  fs::path path;         // absolute; weights may be a folder, or an index with its shards beside it
  std::string function;  // of the loss, if one is named

  /// The value of `key` that names this file.
  std::string text() const { return function.empty() ? path.string() : path.string() + ":" + function; }
};

/// One for each key that is set. A study that has been read holds absolute paths, and needs no `folder`.
std::vector<StudyFile> studyFiles(const Conditions& conditions, const fs::path& folder = {});

}  // namespace tb
