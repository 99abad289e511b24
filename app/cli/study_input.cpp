#include "app/cli/study_input.h"

#include <fmt/core.h>

#include "app/cli/terminal.h"
#include "core/base/error.h"
#include "core/document/text_file.h"
#include "core/document/yaml.h"
#include "core/opening/file_kind.h"
#include "core/results/result_folder.h"
#include "core/settings/lenient.h"
#include "core/settings/model_rules.h"
#include "core/settings/study_edits.h"
#include "core/settings/study_files.h"
#include "core/targets/job_study.h"

namespace tb::cli {
namespace {

/// Of an option that changes how the model is loaded. Its paths are relative to where it was typed.
Value optionValue(const std::string& key, const std::string& text) {
  if (text.empty()) return {};
  if (key == "inputs") {
    const Document document = parseDocument(text);
    return document.error ? Value(text) : document.root;
  }
  Conditions typed;
  typed.set("workload." + key, text);
  const std::vector<StudyFile> files = studyFiles(typed, fs::current_path());
  return files.empty() ? text : files.front().text();
}

Edits workloadEdits(const ModelArguments& arguments, const Study& study) {
  const auto orNull = [](const std::string& text) { return text.empty() ? Value() : Value(text); };
  Value::Map options{{"task", orNull(arguments.task)},
                     {"device", orNull(arguments.device)},
                     {"batch_size", arguments.batchSize},
                     {"sequence_length", arguments.sequenceLength},
                     {"threads", arguments.threads}};
  for (const auto& [key, text] : arguments.loading) options.emplace_back(key, optionValue(key, text));
  Edits edits;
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

/// A job file stands for the study that `import` makes of it.
std::string studyOfJob(const fs::path& path, const std::string& jobText, const Capabilities& capabilities) {
  const JobFile job = readJob(jobText, &detectTarget(jobText), {capabilities, fs::absolute(path).parent_path()});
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
  const FileKind kind = kindOfFile(arguments.input);
  const bool isModel = kind == FileKind::Model;
  switch (kind) {
    case FileKind::Trace:
      throw Error(Error::Kind::Usage, "usage", fmt::format("{} is a trace.", arguments.input),
                  "Give a study or a model.");
    case FileKind::Model: {
      input.folder = fs::current_path();
      const ModelSource model = ModelSource::resolve(arguments.input, input.folder);
      input.name = replaced(fs::path(model.shortName()).stem().string(), ':', '-');
      input.text = toYaml(Value::map({{"version", kSettingsVersion}, {"model", model.absoluteName()}}));
      break;
    }
    case FileKind::Result: file = ResultFolder(file).studyFile(); [[fallthrough]];
    case FileKind::Document:
      input.folder = fs::absolute(file).parent_path();
      input.name = file.stem().string();
      input.text = TextFile::read(file).text;
      if (&detectTarget(input.text) == &targets().front()) break;
      input.jobText = input.text;
      input.text = studyOfJob(file, input.jobText, capabilities);
  }

  input.study = readStudy(input.text, input.folder, capabilities);
  const std::string written = input.text;
  const Diagnostics asWritten = input.study.diagnostics;
  if (const Edits edits = workloadEdits(arguments, input.study); !edits.empty() && !input.study.blocker) {
    input.text = applyEdits(input.text, edits);
    input.study = readStudy(input.text, input.folder, capabilities);
  }
  if (use == Use::Describing && input.study.blocker && input.study.blocker->code == kOnlyWeightsCode) return input;
  // Positions must be those of the user's file, so only what the options have not put right is shown.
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
      printLine("warning: " + now.message, Style::Muted, stderr);
  }
  checkWeightFiles(*input.study.model, input.study.conditions, use == Use::Running);
  return input;
}

bool askForTrust(const std::string& reason) {
  return confirm(reason + " Run it, with your privileges?");
}

}  // namespace tb::cli
