#pragma once

#include <string>

#include "core/results/result.h"
#include "core/targets/target.h"

namespace tb {

enum class FileFormat { Yaml, Json };

/// Where exported settings come from, for the comment at the top of the file.
struct Provenance {
  Words lines;
  std::string caution;  // why the user should think twice; empty if there is no reason
};

/// `result` may be null. Its figures are cited only if it measured these very settings.
Provenance provenanceOf(const std::string& name, const Settings& settings, const RunResult* result);

/// The text of a new file. JSON has no comments, so only YAML carries the provenance.
std::string exportText(const Target& target, const Settings& settings, FileFormat format, const Provenance& provenance);

/// Replaces an earlier settings file, but throws Error rather than replace a study, a model or anything else.
void writeExport(const fs::path& path, std::string_view text);

}  // namespace tb
