#pragma once

#include <string>
#include <vector>

#include "core/targets/job_file.h"
#include "core/targets/provenance.h"

namespace tb {

/// Settings on their way to a job.
struct Chosen {
  Settings settings;
  /// Keys that are asked for though their value is the default. Where a framework's own attention or precision is
  /// not, it stays as the job has it.
  Words stated = {};
  Provenance provenance = {};
};

/// The keys that a mapping of settings spells out, and those in which the settings differ from the baseline's.
Words statedKeys(const Value& written, const Settings& settings, const Settings* baseline);

/// One of a study's candidates, with what it states.
Chosen chooseCandidate(const Study& study, const Candidate& candidate, Provenance provenance);

struct Export {
  std::string text;               // with every setting that can take effect
  std::vector<Outcome> outcomes;  // in the order of the schema
  JobFile file;                   // the text, read again

  /// The keys that cannot take effect.
  Words unsupported() const;
};

/// A new file. Its layout and format must be ones that the target has.
Export exportNew(const Chosen& chosen, const Target& target, const NewFile& file, const JobContext& context);

/// A user's file with the least change that makes it run with these settings. Throws Error if it cannot be parsed or
/// edited safely, or if the framework would refuse it whatever the settings.
Export exportInto(const Chosen& chosen, const Target& target, const std::string& text, const JobContext& context);

/// By the name's extension; nothing if that says nothing.
std::optional<FileFormat> formatOfName(const fs::path& path);

/// Before a new file is written. Throws Error if the one that is there holds more than an export would.
void requireOnlySettings(const fs::path& path, const Export& made, const JobContext& context);
/// After that. JSON has no comments, so what was measured goes into provenanceFile().
void writeProvenance(const fs::path& path, const Export& made, const Provenance& provenance);
fs::path provenanceFile(const fs::path& exported);

}  // namespace tb
