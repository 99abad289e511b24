#include "app/cli/input/study_input.h"

#include <fmt/core.h>

#include "app/cli/input/job_input.h"
#include "app/cli/output/terminal.h"
#include "core/base/error.h"
#include "core/document/text_file.h"
#include "core/document/yaml.h"
#include "core/measure/findings/failure_findings.h"
#include "core/results/result_folder.h"
#include "core/settings/rules/model_rules.h"
#include "core/settings/schema/lenient.h"
#include "core/settings/sections/study_files.h"
#include "core/settings/study/study_edits.h"
#include "core/targets/job_study.h"
#include "core/workflows/file_kind.h"

namespace tb::cli {
namespace {

/// Parses the value of a workload option. Relative paths are resolved against the working directory.
Value optionValue(const std::string& key, const std::string& text) {
  if (text.empty()) return {};
  if (key == "inputs" || key == "adapter" || (key == "frozen" && text.starts_with('['))) {
    const Document document = parseDocument(text);
    return document.error ? Value(text) : document.root;
  }
  Conditions typed;
  typed.setAt("workload." + key, text);
  const std::vector<StudyFile> files = studyFiles(typed, fs::current_path());
  return files.empty() ? text : files.front().text();
}

Edits workloadEdits(const ModelArguments& arguments, const Study& study) {
  const auto orNull = [](const std::string& text) { return text.empty() ? Value() : Value(text); };
  const auto tokens = arguments.loading.find("new_tokens");
  const bool addsTokens = arguments.task.empty() && tokens != arguments.loading.end() && !tokens->second.empty();
  Value::Map options{{"task", orNull(addsTokens ? "generation" : arguments.task)},
                     {"device", orNull(arguments.device)},
                     {"batch_size", arguments.batchSize},
                     {"sequence_length", arguments.sequenceLength},
                     {"threads", arguments.threads}};
  for (const auto& [key, text] : arguments.loading) options.emplace_back(key, optionValue(key, text));
  Edits edits;
  if (arguments.acceptUnchecked)
    edits.push_back(Edit::set(spelledPath(study.root, {"measure", "accept_unchecked"}), true));
  if (arguments.acceptStandIn)
    edits.push_back(Edit::set(spelledPath(study.root, {"measure", "accept_stand_in"}), true));
  for (const auto& [key, given] : options) {
    if (given.isNull()) continue;
    const Field& field = *findField(studyFields(), "workload." + key);
    const auto value = coerce(field, given);
    if (!value) {
      throw Error(Error::Kind::Usage, "usage",
                  fmt::format("--{} cannot be {}.", replaced(key, '_', '-'), toYamlLine(given)),
                  fmt::format("It must be {}.", expectation(field)));
    }
    edits.push_back(Edit::set(spelledPath(study.root, field.path()), *value));
  }
  return edits;
}

/// The text of the study that `tunebench import` would make from a job file.
std::string studyOfJob(const fs::path& path, const std::string& jobText, const JobContext& context) {
  const JobFile job = readJob(jobText, &detectTarget(jobText), context);
  printDiagnostics(job.reading.diagnostics, path.string(), jobText, stderr);
  requireValid(job, path.string());
  std::string text = studyTextFor(job);
  if (!parseDocument(text).root["model"].isNull()) return text;
  throw Error(Error::Kind::Invalid, "no_model", fmt::format("{} names no model that can be measured.", path.string()),
              "Make a study of it with `tunebench import FILE --model MODEL`.");
}

}  // namespace

StudyInput StudyInput::load(const ModelArguments& arguments, const Capabilities& capabilities, Use use) {
  StudyInput input;
  fs::path file = arguments.input;
  std::optional<ModelSource> command;
  if (!arguments.command.empty()) command = commandOf(arguments);
  if (arguments.input.empty() && !command)
    throw Error(Error::Kind::Usage, "usage", "Nothing to measure is named.",
                "Give a study, a model, or a command after --, as in: -- python train.py");
  const FileKind kind = arguments.input.empty() ? FileKind::Model : kindOfFile(arguments.input);
  const bool isModel = kind == FileKind::Model;
  switch (kind) {
    case FileKind::Trace:
      throw Error(Error::Kind::Usage, "usage", fmt::format("{} is a trace.", arguments.input),
                  "Give a study or a model.");
    case FileKind::Model: {
      input.folder = fs::current_path();
      if (command && !arguments.input.empty())
        throw Error(Error::Kind::Usage, "usage",
                    fmt::format("{} is a model, and a command has its own.", arguments.input),
                    "Give only one of them.");
      const ModelSource model = command ? *command : ModelSource::resolve(arguments.input, input.folder);
      input.name = replaced(fs::path(model.shortName()).stem().string(), ':', '-');
      Value::Map entries = model.studyEntries({});
      entries.emplace(entries.begin(), "version", kSettingsVersion);
      input.text = toYaml(entries);
      break;
    }
    case FileKind::Result: file = ResultFolder(file).studyFile(); [[fallthrough]];
    case FileKind::Document:
      input.folder = fs::absolute(file).parent_path();
      input.name = file.stem().string();
      input.text = TextFile::read(file).text;
      if (detectTarget(input.text).isOurs()) break;
      input.jobText = input.text;
      input.text = studyOfJob(file, input.jobText, contextOf(file, arguments.accelerateFile, capabilities));
  }
  if (input.jobText.empty() && !arguments.accelerateFile.empty()) {
    throw Error(Error::Kind::Usage, "usage", "--accelerate goes with a job file.",
                "For a command, put `accelerate launch --config_file FILE` in it.");
  }

  input.study = readStudy(input.text, input.folder, capabilities);
  const std::string written = input.text;
  const Diagnostics asWritten = input.study.diagnostics;
  if (command && !isModel && input.study.root.isMap()) {
    input.text = applyEdits(input.text, chooseSource(input.study, *command, {}));
    input.study = readStudy(input.text, input.folder, capabilities);
  }
  if (const Edits edits = workloadEdits(arguments, input.study); !edits.empty() && !input.study.blocker) {
    input.text = applyEdits(input.text, edits);
    input.study = readStudy(input.text, input.folder, capabilities);
  }
  if (use != Use::Running && input.study.blocker && input.study.blocker->code == kOnlyWeightsCode) return input;
  // Positions must refer to the user's file, so show its original diagnostics, minus those that the options fixed.
  Diagnostics shown = asWritten;
  std::erase_if(shown, [&](const Diagnostic& old) {
    return std::none_of(input.study.diagnostics.begin(), input.study.diagnostics.end(),
                        [&](const Diagnostic& now) { return now.code == old.code && now.path == old.path; });
  });
  if (!isModel) printDiagnostics(shown, file.string(), written, stderr);
  if (const auto& blocker = input.study.blocker) {
    const bool inFile = !isModel && input.text == written;
    const std::string place =
        inFile ? fmt::format("{}, line {}: ", file.string(), std::max(1, blocker->span.line)) : "";
    throw Error(Error::Kind::Invalid, blocker->code, place + blocker->message, "Nothing was run.");
  }
  for (const Diagnostic& now : input.study.diagnostics) {  // those that the options have caused
    const auto same = [&](const Diagnostic& old) { return now.code == old.code && now.path == old.path; };
    if (now.severity == Severity::Warning && (isModel || std::ranges::none_of(asWritten, same)))
      printLine("warning: " + now.message, Emphasis::Muted, stderr);
  }
  if (const Conditions& conditions = input.study.conditions; use == Use::Running && withholdsWinner(conditions)) {
    Unmodelled lacking = unmodelledIn(conditions);  // said now, so that nobody waits for a run without a winner
    std::erase_if(lacking, [](const UnmodelledKey& one) { return !one.changesStep; });
    printUnmodelled(lacking, conditions[keys::measure::job_command].text(), stderr);
  }
  if (kind == FileKind::Result && input.study.isCommand() && !command && use != Use::Listing)
    requireConsent("`" + input.study.model->absoluteName() + "`", arguments.trustRemoteCode);
  checkWeightFiles(*input.study.model, input.study.conditions, use == Use::Running);
  return input;
}

ModelSource commandOf(const Arguments& arguments) {
  // Through its text, as a study's is: one word may be a whole line, and variables may come first.
  const Value words = arguments.command;
  return sourceIn(Value::map({{"command", words}}), fs::current_path());
}

void requireConsent(const std::string& foreignCode, bool isTrusted) {
  const std::string reason = fmt::format("Using this result runs {}.", foreignCode);
  if (foreignCode.empty() || isTrusted || confirm(reason + " Run it, with your privileges?")) return;
  throw Error(Error::Kind::Invalid, std::string(kUntrustedCode), reason,
              "Read that first, and then pass --trust-remote-code.");
}

bool askToGoOn(std::string_view code, const std::string& reason) {
  const std::string_view risk = riskOfGoingOn(code);
  return !risk.empty() && confirm(fmt::format("{} {} Go on?", reason, risk));
}

}  // namespace tb::cli
