#pragma once

#include <functional>
#include <string>
#include <vector>

#include "core/targets/job_file.h"
#include "core/targets/provenance.h"

namespace tb {

/// The settings to export, and where they came from.
struct ExportRequest {
  Settings settings;
  /// Keys to write even though their value is the default. If the attention or precision keys are at their defaults
  /// and not listed here, the job keeps its own values.
  Words stated = {};
  Provenance provenance = {};
  bool forScript = false;  // a key that the settings leave out must not stay in the file, even with its default
};

/// The keys for ExportRequest::stated: those that `written` spells out, and those that differ from the baseline's.
Words statedKeys(const Value& written, const Settings& settings, const Settings* baseline);

/// The request to export settings that were chosen for a script, which state only what they spell out.
ExportRequest chooseForScript(const Settings& settings, Provenance provenance);

/// The request to export one of a study's candidates.
ExportRequest chooseCandidate(const Study& study, const Candidate& candidate, Provenance provenance);

struct Export {
  std::string text;               // the file, with every setting that can take effect
  std::vector<Outcome> outcomes;  // in the order of the schema
  JobFile file;                   // `text`, parsed again

  /// The keys that cannot take effect.
  Words unsupported() const;
};

/// Exports the settings as a new file. The target must support its layout and format.
Export exportNew(const ExportRequest& chosen, const Target& target, const NewFile& file, const JobContext& context);

/// Exports the settings into an existing job file, with minimal edits. Throws Error if the file cannot be parsed or
/// edited safely, or if the framework would refuse it whatever the settings.
Export exportInto(const ExportRequest& chosen, const Target& target, const std::string& text,
                  const JobContext& context);

/// The format that the file's extension implies; empty for an unknown extension.
std::optional<FileFormat> formatOfName(const fs::path& path);

/// Writes an export as a new file, and beside a JSON file, which cannot hold comments, its provenanceFile(). Throws
/// Error if `path` holds more than an earlier export. `beforeReplacing` may throw to keep a file whose content differs.
void writeExport(const fs::path& path, const Export& made, const Provenance& provenance, const JobContext& context,
                 const std::function<void()>& beforeReplacing = {});
fs::path provenanceFile(const fs::path& exported);

}  // namespace tb
