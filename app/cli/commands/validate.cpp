#include <fmt/core.h>

#include "app/cli/commands/commands.h"
#include "app/cli/commands/shared_options.h"
#include "app/cli/input/interruption.h"
#include "app/cli/input/job_input.h"
#include "app/cli/input/placement_options.h"
#include "app/cli/output/terminal.h"
#include "core/base/error.h"
#include "core/document/diff.h"
#include "core/document/json.h"
#include "core/settings/schema/json_schema.h"
#include "core/settings/schema/reference.h"
#include "profiling/host/local/local_machine.h"

namespace tb::cli {
namespace {

struct Verdict {
  std::string text;
  JobFile file;
  Words fixed;
  std::string diff;
};

/// The machine's capabilities. A remote one is probed, since its cached probe cannot be validated from here.
Capabilities capabilitiesFor(const Arguments& arguments) {
  const auto machine = machineFor(arguments);
  return arguments.placement.isLocal() ? machine->knownCapabilities() : machine->probe(Interruption().token());
}

Verdict examine(const ConfigArguments& arguments) {
  const Target* named = chosenTarget(arguments);
  Verdict verdict;
  TextFile read;
  try {
    read = TextFile::read(arguments.input);
  } catch (const Error& error) {
    if (error.kind() != Error::Kind::Invalid) throw;
    verdict.file.target = named != nullptr ? named : &ownTarget();
    verdict.file.reading.kind = "settings";
    verdict.file.reading.error(error.code(), {}, fmt::format("{} {}", error.what(), error.remedy()));
    return verdict;
  }
  const Capabilities capabilities = capabilitiesFor(arguments);
  // Only a version needs the target to be known beforehand, and detecting it costs a second parse.
  if (named == nullptr && (arguments.fix || !arguments.targetVersion.empty())) named = &detectTarget(read.text);
  const JobContext context =
      contextOf(arguments, named != nullptr ? *named : ownTarget(), capabilities, arguments.input);
  verdict.text = read.text;
  if (arguments.fix) {
    const std::string fixed = applySafeFixes(read.text, *named, context, verdict.fixed);
    verdict.diff = unifiedDiff(read.text, fixed, arguments.input);
    if (changeInPlace(arguments, arguments.input, read, fixed)) verdict.text = fixed;
  }
  verdict.file = readJob(verdict.text, named, context);
  return verdict;
}

std::string summaryOf(const ConfigArguments& arguments, const JobFile& file) {
  const Diagnostics& diagnostics = file.reading.diagnostics;
  const std::string readAs = file.target->isOurs() ? "" : fmt::format(" ({} {})", file.target->name, file.reading.kind);
  if (diagnostics.empty()) return fmt::format("{} is valid{}.", arguments.input, readAs);
  const auto errors = static_cast<std::size_t>(std::ranges::count(diagnostics, Severity::Error, &Diagnostic::severity));
  const bool fixable = !arguments.fix &&
                       std::ranges::any_of(diagnostics, [](const Diagnostic& one) { return one.fix && one.fix->safe; });
  return fmt::format("{}, {}{}.{}", counted(errors, "error"), counted(diagnostics.size() - errors, "warning"), readAs,
                     fixable ? " --fix corrects the spellings." : "");
}

int validate(const ConfigArguments& arguments) {
  const Verdict verdict = examine(arguments);
  const JobReading& reading = verdict.file.reading;
  const bool ok = arguments.strict ? reading.diagnostics.empty() : !hasErrors(reading.diagnostics);
  if (!arguments.json) {
    if (!reading.diagnostics.empty()) printDiagnostics(reading.diagnostics, arguments.input, verdict.text, stdout);
    if (!hasErrors(reading.diagnostics)) printUnmodelled(reading.unmodelled, reading.command, stdout);
    printLine(summaryOf(arguments, verdict.file), ok ? Emphasis::Good : Emphasis::Bad);
    return ok ? 0 : 1;
  }
  Value::List rows;
  for (const Diagnostic& diagnostic : reading.diagnostics) rows.push_back(toValue(diagnostic));
  const bool hasSettings = !reading.normalized.isNull() && reading.kind != "study";
  const std::string& other = verdict.file.otherFramework;
  Value answer = Value::map({{"ok", ok},
                             {"target", other.empty() ? verdict.file.target->name : other},
                             {"kind", other.empty() ? reading.kind : "config"},
                             {"diagnostics", rows},
                             {"unmodelled", toValue(reading.unmodelled)},
                             {"normalized", reading.normalized},
                             {"settings", hasSettings ? reading.settings.toValue() : Value()}});
  if (arguments.fix) {
    answer.set("fixed", verdict.fixed);
    answer.set("diff", verdict.diff);
  }
  printRaw(toJson(answer));
  return ok ? 0 : 1;
}

int settings(const ConfigArguments& arguments) {
  printRaw(arguments.json ? toJson(Value::map({{"ok", true}, {"markdown", settingsReference()}}))
                          : settingsReference());
  return 0;
}

int schema(const ConfigArguments& arguments) {
  const Value described = jsonSchema(LocalMachine(arguments.python).knownCapabilities());
  printRaw(toJson(arguments.json ? Value::map({{"ok", true}, {"schema", described}}) : described));
  return 0;
}

}  // namespace

void addValidate(CommandLine& line) {
  const auto [command, arguments] =
      line.add(line.root(), "validate", "Check a study, settings or a framework's job file", validate);
  command.add_option("FILE", arguments.input, "YAML, JSON or a launch script")->required();
  addOverrides(command, arguments);
  addJobOptions(command, arguments, "detected");
  command.add_flag("--strict", arguments.strict, "Fail on warnings too");
  command.add_flag("--fix", arguments.fix, "Rewrite deprecated and mistyped spellings in place");
  addPlacementOptions(command, arguments);
  addWriteOptions(command, arguments);
}

void addSettings(CommandLine& line) {
  line.add(line.root(), "settings", "Describe every setting", settings);
  line.add(line.root(), "schema", "Print the JSON Schema of settings and studies, for editors", schema);
}

}  // namespace tb::cli
