#include <fmt/core.h>

#include "app/cli/commands/commands.h"
#include "app/cli/commands/shared_options.h"
#include "app/cli/input/export_source.h"
#include "app/cli/input/job_input.h"
#include "app/cli/output/output_file.h"
#include "app/cli/output/terminal.h"
#include "core/base/error.h"
#include "core/document/diff.h"
#include "core/document/json.h"
#include "profiling/host/local/local_machine.h"

namespace tb::cli {
namespace {

NewFile describeNewFile(const ConfigArguments& arguments, const Target& target, const std::string& model) {
  std::optional<FileFormat> format = formatOfName(arguments.output);
  for (const FileFormat one : {FileFormat::Yaml, FileFormat::Json, FileFormat::Flags, FileFormat::Python}) {
    if (nameOf(one) == arguments.format) format = one;
  }
  const Layout& layout = target.findLayout(arguments.layout, format);
  NewFile file{layout.name, format.value_or(layout.formats.front()), arguments.model.empty() ? model : arguments.model};
  if (layout.name == "job" && file.model.empty()) {
    throw Error(Error::Kind::Usage, "usage", "A job file names its model, and these settings have none.",
                "Give one with --model.");
  }
  return file;
}

void printOutcomes(const std::vector<Outcome>& outcomes) {
  for (const Outcome& outcome : outcomes) {
    const Emphasis style = outcome.status == Outcome::Status::Unsupported ? Emphasis::Bad
                           : outcome.status == Outcome::Status::Written   ? Emphasis::Good
                                                                          : Emphasis::Warning;
    printRaw(fmt::format("  {} {}{}\n",
                         styled(fmt::format("{:<13}", replaced(nameOf(outcome.status), '_', ' ')), style, stderr),
                         printable(outcome.key + ": " + shown(outcome.value)),
                         outcome.detail.empty() ? "" : "  " + styled(outcome.detail, Emphasis::Muted, stderr)),
             stderr);
  }
}

Value toValue(const std::vector<Outcome>& outcomes) {
  Value::List rows;
  for (const Outcome& one : outcomes) {
    rows.push_back(
        Value::map({{"key", one.key}, {"value", one.value}, {"status", nameOf(one.status)}, {"detail", one.detail}}));
  }
  return rows;
}

/// Reports unsupported settings and returns the exit status. It does not throw, so that --json can list the outcomes.
int refuse(const ConfigArguments& arguments, const Target& target, const Export& made) {
  const std::string message =
      fmt::format("{} cannot take effect in this job, so nothing was written.", listed(made.unsupported(), "and"));
  const std::string remedy = "Export settings that can, or go on without these with --skip-unsupported.";
  printRaw(styled("error:", Emphasis::Bad, stderr) + " " + message + "\n       " + remedy + "\n", stderr);
  if (arguments.json) {
    printRaw(toJson(
        Value::map({{"ok", false},
                    {"target", target.name},
                    {"written", Value()},
                    {"outcomes", toValue(made.outcomes)},
                    {"error", Value::map({{"code", "not_supported"}, {"message", message}, {"fix", remedy}})}})));
  }
  return 1;
}

int exportSettings(const ConfigArguments& arguments) {
  const bool inPlace = !arguments.into.empty();
  const std::string& path = inPlace ? arguments.into : arguments.output;
  const Target* named = chosenTarget(arguments);
  const TextFile job = inPlace ? TextFile::read(path) : TextFile();
  const Target& target = named != nullptr ? *named : inPlace ? detectTarget(job.text) : ownTarget();
  const Capabilities capabilities = LocalMachine(arguments.python).knownCapabilities();
  const JobContext context = contextOf(arguments, target, capabilities, path);
  const ExportSource source = ExportSource::load(arguments, target, context);
  const Export made = inPlace
                          ? exportInto(source.chosen, target, job.text, context)
                          : exportNew(source.chosen, target, describeNewFile(arguments, target, source.model), context);
  if (inPlace) source.requireSameJob(arguments, made.file.reading);
  const Provenance& provenance = source.chosen.provenance;
  printOutcomes(made.outcomes);
  if (!made.unsupported().empty() && !arguments.skipUnsupported) return refuse(arguments, target, made);
  if (!provenance.caution.empty()) printLine("note: " + provenance.caution, Emphasis::Warning, stderr);

  bool wrote = false;
  if (inPlace) {
    wrote = changeInPlace(arguments, path, job, made.text);
    if (made.text == job.text) printLine(fmt::format("{} needs no change.", path), Emphasis::Plain, stderr);
  } else if (!path.empty() && !arguments.dryRun) {
    writeExport(path, made, provenance, context, [&] { requireReplaceable(path, arguments); });
    wrote = true;
    printLine(fmt::format("Wrote {} to {}.", source.candidate.value_or("the settings"), path), Emphasis::Plain, stderr);
  } else if (!arguments.json) {
    printRaw(made.text);
  }
  if (!arguments.json) return 0;
  printRaw(toJson(Value::map({{"ok", true},
                              {"target", target.name},
                              {"candidate", source.candidate},
                              {"written", wrote ? Value(path) : Value()},
                              {"note", provenance.caution.empty() ? Value() : Value(provenance.caution)},
                              {"provenance", provenance.lines},
                              {"outcomes", toValue(made.outcomes)},
                              {"settings", inPlace ? made.file.reading.settings.toValue() : made.file.root},
                              {"text", made.text},
                              {"diff", inPlace ? Value(unifiedDiff(job.text, made.text, path)) : Value()}})));
  return 0;
}

}  // namespace

void addExport(CommandLine& line) {
  const auto [command, arguments] =
      line.add(line.root(), "export", "Write a candidate's settings for a job", exportSettings);
  command.add_option("SETTINGS|RESULT", arguments.input, "A result folder, a study, settings or another job file")
      ->required();
  addJobOptions(command, arguments, "that of the --into file, else tunebench");
  command.add_option("--candidate", arguments.candidate, "The candidate to export (default: the winner)")
      ->type_name("NAME");
  CLI::Option* into = command.add_option("--into", arguments.into, "A job file to change in place")->type_name("FILE");
  command.add_option("-o,--output", arguments.output, "A new file to write (default: standard output)")
      ->type_name("FILE")
      ->excludes(into);
  command.add_option("--format", arguments.format, "A new file's format (default: by its name, else yaml)")
      ->transform(CLI::IsMember({"yaml", "json", "flags", "python"}, CLI::ignore_case));
  command
      .add_option("--layout", arguments.layout,
                  "A new file's layout. megatron: config, flags, model-args or bridge. easydel: arguments or job")
      ->type_name("NAME")
      ->excludes(into);
  command.add_option("--model", arguments.model, "The model that a new easydel job loads (default: the one measured)")
      ->type_name("MODEL");
  command.add_flag("--skip-unsupported", arguments.skipUnsupported,
                   "Go on without the settings that cannot take effect");
  command.add_flag("--accept-unchecked", arguments.acceptUnchecked, "Export a candidate that could not be checked");
  command.add_flag("--accept-stand-in", arguments.acceptStandIn, "Take the winner although the step was not the job's");
  command.add_flag("--force", arguments.force,
                   "Export even an incorrect candidate, or into a job that was not measured");
  addWriteOptions(command, arguments);
}

}  // namespace tb::cli
