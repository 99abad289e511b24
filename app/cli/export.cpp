#include "core/targets/export.h"

#include <fmt/core.h>

#include "app/cli/config_commands.h"
#include "app/cli/terminal.h"
#include "core/base/error.h"
#include "core/document/json.h"
#include "core/document/parse.h"
#include "core/document/text_file.h"
#include "core/import/file_kind.h"
#include "core/results/result_folder.h"
#include "core/settings/rules.h"
#include "core/settings/study.h"
#include "profiling/host/local_machine.h"

namespace tb::cli {
namespace {

struct Chosen {
  std::optional<std::string> name;
  Settings settings;
  Provenance provenance;
};

template <typename Candidates>
const auto& pick(const Candidates& candidates, const std::string& name, const char* whyUnnamed) {
  Words names;
  for (const auto& candidate : candidates) {
    if (candidate.name == name) return candidate;
    names.push_back(candidate.name);
  }
  throw Error(name.empty() ? Error::Kind::Invalid : Error::Kind::Usage, "no_candidate",
              name.empty() ? whyUnnamed : fmt::format("There is no candidate called {}.", name),
              fmt::format("Choose {} with --candidate.", listed(names, "or")));
}

Error invalidSettings(const std::string& reason) {
  return {Error::Kind::Invalid, "invalid_settings", "The settings are invalid: " + reason,
          "Mend them first; nothing was written."};
}

Chosen fromResult(const ConfigArguments& arguments) {
  const RunResult result = ResultFolder(arguments.input).load();
  const std::string name = arguments.candidate.empty() ? result.winner.value_or("") : arguments.candidate;
  const CandidateResult& chosen = pick(result.candidates, name, "This result has no winner.");
  // What could not be read is missing from its settings, so they are not what the user wrote.
  if (chosen.status == Status::Invalid)
    throw invalidSettings(chosen.findings.empty() ? "" : chosen.findings.front().message);
  return {chosen.name, chosen.settings, provenanceOf(chosen.name, chosen.settings, &result)};
}

Chosen fromDocument(const ConfigArguments& arguments) {
  const std::string text = TextFile::read(arguments.input).text;
  const Document document = parseDocument(text);
  const Capabilities capabilities = LocalMachine(arguments.python).knownCapabilities();
  Chosen chosen;
  Diagnostics diagnostics;
  if (document.error) {
    diagnostics = {*document.error};
  } else if (isStudy(document.root)) {
    const Study study = readStudy(text, fs::absolute(arguments.input).parent_path(), capabilities);
    const bool sole = arguments.candidate.empty() && study.candidates.size() == 1;
    const Candidate& candidate = pick(study.candidates, sole ? study.candidates.front().name : arguments.candidate,
                                      "A study has no winner until it is run.");
    chosen = {candidate.name, candidate.settings, provenanceOf(candidate.name, candidate.settings, nullptr)};
    diagnostics = candidate.diagnostics;
  } else if (arguments.candidate.empty()) {
    chosen.settings = readSettings(document.root, {}, {capabilities}, diagnostics);
  } else {
    throw Error(Error::Kind::Usage, "usage", "A settings file has no candidates.", "Leave --candidate out.");
  }
  printDiagnostics(diagnostics, arguments.input, text, stderr);
  if (const Diagnostic* error = firstError(diagnostics)) throw invalidSettings(error->message);
  return chosen;
}

}  // namespace

int exportSettings(const ConfigArguments& arguments) {
  const Target& target = findTarget(arguments.target);
  const Chosen chosen =
      kindOfFile(arguments.input) == FileKind::Result ? fromResult(arguments) : fromDocument(arguments);
  const bool asJson =
      arguments.format.empty() ? lowered(arguments.output).ends_with(".json") : arguments.format == "json";
  const std::string text =
      exportText(target, chosen.settings, asJson ? FileFormat::Json : FileFormat::Yaml, chosen.provenance);
  const std::string& caution = chosen.provenance.caution;
  if (!caution.empty()) printLine("note: " + caution, Style::Warning, stderr);

  const bool writes = !arguments.output.empty() && !arguments.dryRun;
  if (writes) {
    writeExport(arguments.output, text);
    printLine(fmt::format("Wrote {} to {}.", chosen.name.value_or("the settings"), arguments.output), Style::Plain,
              stderr);
  }
  if (arguments.json) {
    printRaw(toJson(Value::map({{"ok", true},
                                {"target", target.name},
                                {"candidate", chosen.name},
                                {"written", writes ? Value(arguments.output) : Value()},
                                {"note", caution.empty() ? Value() : Value(caution)},
                                {"settings", target.write(chosen.settings)},
                                {"text", text}})));
  } else if (!writes) {
    printRaw(text);
  }
  return 0;
}

}  // namespace tb::cli
