#include "app/cli/input/export_source.h"

#include <fmt/core.h>

#include "app/cli/output/terminal.h"
#include "core/base/error.h"
#include "core/document/text_file.h"
#include "core/measure/verdict/ranking.h"
#include "core/results/result_folder.h"
#include "core/settings/rules/rules.h"
#include "core/workflows/export_guard.h"
#include "core/workflows/file_kind.h"

namespace tb::cli {
namespace {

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
          "Fix them first; nothing was written."};
}

void refuseUnlessInsisted(const std::optional<Finding>& objection, const ConfigArguments& arguments) {
  if (!objection) return;
  const bool unchecked = objection->code == kUncheckedExportCode;
  if (arguments.force || (unchecked && arguments.acceptUnchecked)) return;
  throw Error(
      Error::Kind::Invalid, objection->code, objection->message,
      fmt::format("{} To continue anyway, pass {}.", objection->fix, unchecked ? "--accept-unchecked" : "--force"));
}

ExportSource fromResult(const ConfigArguments& arguments, const Target& target) {
  RunResult result = ResultFolder(arguments.input).load();
  if (arguments.candidate.empty() && result.succeeded() && withholdsWinner(result.conditions)) {
    if (!arguments.acceptStandIn) {
      throw Error(Error::Kind::Invalid, "stand_in", "This result has no winner, since it measured only a stand-in.",
                  offerCommand(result.conditions[keys::measure::job_command].text()) + " Or pass --accept-stand-in.");
    }
    result.conditions.set(keys::measure::accept_stand_in, true);
    rank(result);
  }
  const std::string name = arguments.candidate.empty() ? result.winner.value_or("") : arguments.candidate;
  const CandidateResult& chosen = pick(result.candidates, name, "This result has no winner.");
  // An invalid candidate's settings lack the values that could not be read, so they are not what the user wrote.
  if (chosen.status == Status::Invalid)
    throw invalidSettings(chosen.findings.empty() ? "" : chosen.findings.front().message);
  refuseUnlessInsisted(objectionToExport(result, chosen), arguments);
  const CandidateResult* baseline = result.find(result.baseline);
  const Provenance provenance = provenanceOf(chosen.name, chosen.settings, &result, target.name);
  if (result.isCommand()) return {chooseForScript(chosen.settings, provenance), chosen.name, "", result};
  return {{chosen.settings, statedKeys({}, chosen.settings, baseline != nullptr ? &baseline->settings : nullptr),
           provenance},
          chosen.name,
          result.model,
          result};
}

ExportSource fromStudy(const ConfigArguments& arguments, const Study& study, Diagnostics& diagnostics) {
  const bool sole = arguments.candidate.empty() && study.candidates.size() == 1;
  const Candidate& candidate = pick(study.candidates, sole ? study.candidates.front().name : arguments.candidate,
                                    "A study has no winner until it is run.");
  diagnostics = candidate.diagnostics;
  return {chooseCandidate(study, candidate, provenanceOf(candidate.name, candidate.settings, nullptr)), candidate.name,
          study.model && !study.isCommand() ? study.model->absoluteName() : ""};
}

}  // namespace

void ExportSource::requireSameJob(const ConfigArguments& arguments, const JobReading& job) const {
  if (result) refuseUnlessInsisted(objectionToJob(*result, job), arguments);
}

ExportSource ExportSource::load(const ConfigArguments& arguments, const Target& target, const JobContext& context) {
  if (kindOfFile(arguments.input) == FileKind::Result) return fromResult(arguments, target);
  const std::string text = TextFile::read(arguments.input).text;
  const JobContext own{context.capabilities, fs::absolute(arguments.input).parent_path(), context.assumptions};
  const JobFile file = readJob(text, nullptr, own);
  const bool ours = file.target->isOurs();
  ExportSource source;
  Diagnostics diagnostics = file.reading.diagnostics;
  if (file.reading.kind == "study") {
    source = fromStudy(arguments, readStudy(text, own.folder, own.capabilities, own.assumptions), diagnostics);
  } else if (arguments.candidate.empty()) {
    source = {{file.reading.settings, ours ? statedKeys(file.root, file.reading.settings, nullptr) : Words()},
              {},
              file.reading.model};
    if (ours) spellOutDefaults(file.root, source.chosen.settings);
  } else {
    throw Error(Error::Kind::Usage, "usage", "A settings file has no candidates.", "Leave --candidate out.");
  }
  // A setting that tunebench cannot measure may still work in the target framework.
  std::erase_if(diagnostics,
                [&](const Diagnostic& one) { return ours && &target != file.target && one.code == "not_supported"; });
  printDiagnostics(diagnostics, arguments.input, text, stderr);
  if (const Diagnostic* error = firstError(diagnostics)) throw invalidSettings(error->message);
  return source;
}

}  // namespace tb::cli
