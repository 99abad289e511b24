#include "core/targets/export.h"

#include <fmt/core.h>

#include "core/base/error.h"
#include "core/document/json.h"
#include "core/document/parse.h"
#include "core/document/text_file.h"
#include "core/document/yaml.h"
#include "core/settings/lenient.h"
#include "core/tuning/wording.h"

namespace tb {

Provenance provenanceOf(const std::string& name, const Settings& settings, const RunResult* result) {
  Provenance provenance{{fmt::format("Candidate \"{}\", exported by tunebench.", name)}, ""};
  const CandidateResult* measured = result != nullptr ? result->find(name) : nullptr;
  if (measured == nullptr) {
    provenance.caution = "These settings have not been measured.";
    return provenance;
  }
  if (measured->settings != settings) {
    provenance.caution = "These settings have changed since they were measured.";
    return provenance;
  }
  if (const Finding* finding = measured->mainFinding()) {
    provenance.caution = finding->message;
  } else if (!result->succeeded()) {
    provenance.caution = "The run did not reach a verdict.";
  } else if (measured->outputTolerance && !measured->outputError) {
    provenance.caution = "Their outputs could not be checked against the baseline's.";
  } else if (measured->verdict == Verdict::Slower) {
    provenance.caution = fmt::format("These settings were slower than {}.", result->baseline);
  }
  if (measured->medianMs) {
    provenance.lines.push_back(fmt::format("Measured on {}.", result->describe()));
    std::string figures = formatMilliseconds(*measured->medianMs) + " a step";
    if (measured->speedupInterval) {
      figures += fmt::format(", {} the speed of \"{}\" (95% interval {})", speedupText(*measured), result->baseline,
                             intervalText(*measured));
    }
    provenance.lines.push_back(figures + ".");
  }
  return provenance;
}

std::string exportText(const Target& target, const Settings& settings, FileFormat format,
                       const Provenance& provenance) {
  const Value document = target.write(settings);
  if (format == FileFormat::Json) return toJson(document);
  std::string comments;
  for (const std::string& line : provenance.lines) comments += "# " + printable(line) + "\n";
  if (!provenance.caution.empty()) comments += "# Note: " + printable(provenance.caution) + "\n";
  return comments + toYaml(document);
}

void writeExport(const fs::path& path, std::string_view text) {
  if (isFile(path)) {
    const Document existing = parseDocument(TextFile::read(path).text);
    const auto isSetting = [](const auto& entry) {
      const std::string key = canonicalKey(entry.first);
      return key == "version" || std::any_of(settingsFields().begin(), settingsFields().end(),
                                             [&](const Field& field) { return field.section() == key; });
    };
    const Value& root = existing.root;
    if (existing.error || !(root.isMap() || root.isNull()) ||
        !std::all_of(root.entries().begin(), root.entries().end(), isSetting)) {
      throw Error(Error::Kind::Usage, "would_overwrite",
                  fmt::format("{} holds more than settings, which would be lost.", path.string()),
                  "Choose another name, or delete it first.");
    }
  }
  writeFile(path, text);
}

}  // namespace tb
